import warnings

import numpy as np
import pandas as pd
import pytest

from fstrack.data import encode_features, make_dataset
from fstrack.exceptions import FstrackWarning, InputError
from fstrack.records.dataset import ColumnRoles
from tests.data.inputs import add_statistics

RNG = np.random.default_rng(0)
SEXES = RNG.choice(["Male", "Female"], 300)
HEIGHTS = RNG.normal(170, 10, 300)
PERCENTAGES = RNG.integers(0, 101, 300)
CENTERED = RNG.normal(size=300)
SKEWED = RNG.lognormal(0, 1.5, 300)
TREND = np.arange(300) + RNG.normal(size=300)


def fit_schema(values):
    roles = ColumnRoles(keep=("a",), groups="none")
    return add_statistics(make_dataset(pd.DataFrame({"a": values}), np.arange(len(values)) % 2, roles))


def collect_notices(schema, values, force=False):
    notices = []
    encode_features(pd.DataFrame({"a": values}), schema, [0], force=force, notify=notices.append)
    return notices


@pytest.mark.parametrize(
    ("training_values", "values", "code"),
    [
        (SEXES, ["M", "F"] * 10, "unseen_categories"),
        (SEXES, [0, 1, None] * 10, "unseen_categories"),
        (SEXES, [None] * 20, "missing_values"),
        (HEIGHTS, [np.nan] * 20, "missing_values"),
        (np.where(CENTERED > 0, 1, np.nan), [np.nan] * 50, "missing_values"),
        ([f"{value}%" for value in PERCENTAGES], PERCENTAGES[:50] / 100, "off_scale_values"),
        (PERCENTAGES / 100, PERCENTAGES[:50], "off_scale_values"),
        (HEIGHTS, HEIGHTS[:50] / 100, "off_scale_values"),
        (HEIGHTS, HEIGHTS[:50] / 2.54, "off_scale_values"),
        (HEIGHTS, [0] * 20, "off_scale_values"),
        (CENTERED, CENTERED[:50] * 1000, "off_scale_values"),
        (CENTERED, CENTERED[:50] / 1000, "off_scale_values"),
        (SKEWED, SKEWED[:50] * 1000, "off_scale_values"),
        (SKEWED, SKEWED[:50] / 1000, "off_scale_values"),
        (TREND, (TREND + 300) * 1000, "off_scale_values"),
    ],
)
def test_mismatched_column_raises_unless_forced(training_values, values, code):
    schema = fit_schema(training_values)
    with pytest.raises(InputError, match="column 'a'") as error:
        collect_notices(schema, values)
    assert error.value.option == "force"
    assert (code, True) in [(notice.code, notice.is_warning) for notice in collect_notices(schema, values, True)]


@pytest.mark.parametrize(
    ("training_values", "values", "code", "count", "is_warning"),
    [
        (SEXES, ["M"] * 30 + ["Male"] * 70, "unseen_categories", 30, True),
        (SEXES, ["X"] * 2 + ["Male"] * 98, "unseen_categories", 2, False),
        (SEXES, ["X"], "unseen_categories", 1, False),
        (SEXES, ["M", "F", "M", "M"], "unseen_categories", 4, True),
        (HEIGHTS, [np.nan] * 40 + [170] * 60, "missing_values", 40, True),
        (HEIGHTS, [np.nan], "missing_values", 1, False),
        (HEIGHTS, [np.nan, 170, np.nan, 165], "missing_values", 2, False),
        (HEIGHTS, [1.7] * 20 + [170] * 80, "off_scale_values", 20, True),
        (HEIGHTS, [170_000] + [170] * 99, "off_scale_values", 1, True),
        ([f"{value}%" for value in PERCENTAGES], [0.55], "off_scale_values", 1, True),
    ],
)
def test_partial_mismatch_is_counted_in_notice(training_values, values, code, count, is_warning):
    [notice] = collect_notices(fit_schema(training_values), values)
    assert (notice.code, notice.is_warning) == (code, is_warning)
    assert f"'a' in {count} of {len(values)} row" in notice.message


@pytest.mark.parametrize(
    ("training_values", "values"),
    [
        (TREND, TREND + 300),
        (TREND, TREND[:50] + 1000),
        (RNG.permutation(TREND), TREND + 300),
        (np.exp(TREND / 100), np.exp(TREND[:100] / 100 + 3)),
        (RNG.integers(2015, 2021, 300), [2021, 2022] * 20),
        (pd.date_range("2020-01-01", periods=300), pd.date_range("2031-01-01", periods=50)),
        (np.repeat(["2023-Q1", "2023-Q2", "2023-Q3"], 100), ["2023-Q4"] * 50),
        (np.where(CENTERED > 1.5, HEIGHTS, np.nan), [np.nan] * 50),
        ([np.nan] * 300, HEIGHTS),
        ([f"user {index % 280}" for index in range(300)], [f"client {index}" for index in range(50)]),
        (np.where(CENTERED > 1, SKEWED, 0), [0] * 50),
        (CENTERED, [0.001] * 50),
        (HEIGHTS, np.sort(HEIGHTS)[:15]),
        (SEXES, ["male"] * 50),
    ],
)
def test_plausible_batch_has_no_warning(training_values, values):
    assert not any(notice.is_warning for notice in collect_notices(fit_schema(training_values), values))


def test_high_cardinality_column_with_only_new_categories_is_accepted():
    schema = fit_schema([f"store {index % 60}" for index in range(300)])
    assert [notice.code for notice in collect_notices(schema, [f"store {index}" for index in range(60, 90)])] == [
        "unseen_categories"
    ]


@pytest.mark.parametrize("distribution", ["normal", "exponential", "lognormal", "poisson", "uniform"])
def test_sample_of_training_distribution_has_no_warning(distribution):
    rng = np.random.default_rng(1)
    schema = fit_schema(getattr(rng, distribution)(size=500))
    for row_count in [1, 3, 10, 20, 200] * 4:
        assert not collect_notices(schema, getattr(rng, distribution)(size=row_count))


def test_default_notify_emits_only_warnings():
    schema = fit_schema(SEXES)
    with pytest.warns(FstrackWarning, match="'a' in 10 of 20 rows"):
        encode_features({"a": ["M", "Male"] * 10}, schema, [0])
    with warnings.catch_warnings(action="error"):
        assert encode_features({"a": ["M"]}, schema, [0]).tolist() == [[2]]


def test_schema_without_statistics_is_not_validated():
    schema = make_dataset({"a": SEXES}, np.arange(300) % 2, ColumnRoles()).schema
    assert collect_notices(schema, ["M"] * 50) == []
