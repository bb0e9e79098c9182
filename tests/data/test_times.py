import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack.data import make_dataset
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles

DATES = pd.date_range("2020-01-01", periods=80, freq="MS", unit="s")
DAYS = DATES.astype(np.int64).to_numpy() / 86_400


def build_dataset(columns=None, index=None, **roles):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=len(DATES)), **(columns or {})}, index=index)
    return make_dataset(X, rng.normal(size=len(X)), ColumnRoles(**roles))


@pytest.mark.parametrize("is_dropped", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("q", DATES),
        ("q", DATES.strftime("%d %b %Y")),
        ("q", DATES.strftime("%Y-%m")),
        ("timestamp", DAYS * 86_400),
        ("created_at", DAYS * 86_400_000),
        ("order_date", DATES.strftime("%Y%m%d").astype(int)),
        ("month", DATES.strftime("%Y%m").astype(int)),
    ],
)
def test_time_candidate_is_found(name, values, is_dropped):
    dataset = build_dataset({name: values}, drop=(name,) * is_dropped)
    assert_allclose(dataset.time_candidates[name], DAYS)
    assert dataset.times is None


@pytest.mark.parametrize("index", [DATES, DATES.to_period("M"), DATES.tz_localize("UTC"), pd.Index(DATES.date)])
def test_date_index_is_time_candidate(index):
    assert_allclose(build_dataset(index=index).time_candidates["index"], DAYS)
    assert_allclose(build_dataset(index=index.rename("day"), time_column="day").times, DAYS)


def test_day_counter_is_time_candidate():
    assert_array_equal(build_dataset({"day": np.arange(80)}).time_candidates["day"], np.arange(80))


@pytest.mark.parametrize(
    ("name", "values"),
    [("revenue", DAYS * 86_400), ("time", np.arange(80) ** 2), ("day", np.arange(80) % 31), ("year", DATES.year)],
)
def test_other_numbers_are_not_time_candidates(name, values):
    assert not build_dataset({name: values}).time_candidates


def test_time_column_none_removes_candidates():
    dataset = build_dataset({"date": DATES}, time_column="none")
    assert (dataset.time_candidates, dataset.time_column, dataset.times) == ({}, None, None)


def test_time_column_orders_missing_values_first():
    dataset = build_dataset({"q": [*range(79, 0, -1), np.nan]}, time_column="Q", drop=("q",))
    assert (dataset.time_column, dataset.times.tolist()) == ("q", [*range(79, 0, -1), 1])
    assert "missing_times" in [notice.code for notice in dataset.notices]


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (["a", "b"] * 40, "q", "dates or numbers"),
        (5, "q", "constant"),
        ([1, 2] + [np.nan] * 78, "q", "missing in 98%"),
        (5, "qq", "Unknown column"),
    ],
)
def test_invalid_time_column_raises(values, name, message):
    with pytest.raises(InputError, match=message):
        build_dataset({"q": values}, time_column=name)
