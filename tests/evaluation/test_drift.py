import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fstrack.data import make_dataset
from fstrack.evaluation.drift import apply_time_order
from fstrack.records.dataset import ColumnRoles

ROW_COUNT = 500
PROGRESS = np.linspace(0, 1, ROW_COUNT)


def make_daily_table(seed=0, row_count=ROW_COUNT):
    """Return features with a date, independent noise, and a random walk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=list("abc"))
    X["kind"], X["date"] = rng.choice(list("uvw"), row_count), pd.date_range("2020-01-01", periods=row_count)
    return X, rng.normal(size=row_count), rng.normal(size=row_count).cumsum()


def order_table(X, y, required=False, **roles):
    notices = []
    dataset = make_dataset(X, np.asarray(y), ColumnRoles(**roles))
    return apply_time_order(dataset, notices.append, required=required), notices


def get_codes(notices):
    return [notice.code for notice in notices]


@pytest.mark.parametrize("drop", [(), ("date",)])
@pytest.mark.parametrize(
    "make_target",
    [
        lambda x, noise, walk: walk + noise,
        lambda x, noise, walk: 50 * x + walk,
        lambda x, noise, walk: 8 * PROGRESS + x + noise,
        lambda x, noise, walk: 3 * (PROGRESS > 0.6) + x + noise,
        lambda x, noise, walk: x * (4 * PROGRESS - 2) + noise / 2,
        lambda x, noise, walk: 3 * np.sin(12 * PROGRESS) + x + noise > 0,
    ],
    ids=["walk", "walk_under_strong_signal", "trend", "level_shift", "changing_slope", "class_balance"],
)
def test_drift_is_detected(make_target, drop):
    X, noise, walk = make_daily_table()
    dataset, [notice] = order_table(X, make_target(X["a"], noise, walk), drop=drop)
    assert (dataset.time_column, notice.code, notice.option) == ("date", "time_drift", "time_column=none")
    assert notice.is_warning
    assert_array_equal(np.diff(dataset.times), 1)


@pytest.mark.parametrize(
    "make_target",
    [
        lambda x, noise: noise,
        lambda x, noise: 3 * x + 0.01 * noise,
        lambda x, noise: x > 0,
        lambda x, noise: x + noise > 2.5,
        lambda x, noise: np.exp(2 * (x + noise)),
        lambda x, noise: x + noise * (0.2 + 3 * PROGRESS),
    ],
    ids=["noise", "linear", "separable", "rare_class", "heavy_tail", "growing_variance"],
)
def test_stationary_target_changes_nothing(make_target):
    for seed in range(8):
        X, noise, _ = make_daily_table(seed)
        dataset, notices = order_table(X, make_target(X["a"], noise))
        assert (dataset.times, notices) == (None, [])


@pytest.mark.parametrize("row_count", [ROW_COUNT, 3000])
def test_decision_is_independent_of_row_order_and_target_scale(row_count):
    X, noise, walk = make_daily_table(row_count=row_count)
    _, expected = order_table(X, walk + noise)
    assert get_codes(expected) == ["time_drift"]
    for rows, scale in [(np.arange(row_count)[::-1], 1e-20), (np.random.default_rng(0).permutation(row_count), 1e40)]:
        assert order_table(X.iloc[rows], scale * (walk + noise)[rows])[1] == expected


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize(("name", "years"), [("dob", 10), ("Geburtsdatum", 60), ("date_naissance", 60), ("q", 60)])
def test_birth_date_is_never_chosen(name, years, required):
    X, noise, _ = make_daily_table()
    ages = np.sort(np.random.default_rng(0).integers(365 * years, size=ROW_COUNT))
    X = X.drop(columns="date").assign(**{name: pd.Timestamp("2005-01-01") - pd.to_timedelta(ages, "D")})
    assert order_table(X, ages / 365 + noise, required)[0].times is None


@pytest.mark.parametrize("name", ["day", "day_index", "time_idx", "weekNo", "time step"])
def test_drift_is_detected_along_a_counter(name):
    X, noise, walk = make_daily_table()
    X[name] = (X.pop("date") - pd.Timestamp("2020-01-01")).dt.days
    assert order_table(X, walk + noise)[0].time_column == name


def test_required_order_prefers_sorted_column():
    X, noise, _ = make_daily_table()
    X.insert(0, "order_date", np.random.default_rng(0).permutation(X["date"]))
    dataset, notices = order_table(X, noise, required=True)
    assert (dataset.time_column, get_codes(notices)) == ("date", ["time_order"])


@pytest.mark.parametrize(
    "entities", [np.arange(ROW_COUNT) // 5, np.arange(ROW_COUNT) % 25], ids=["transient", "persistent"]
)
def test_entities_are_not_mistaken_for_drift(entities):
    for seed in range(5):
        X, noise, _ = make_daily_table(seed)
        X[list("abc")] = X[list("abc")].to_numpy()[entities] + 0.05 * X[list("abc")]
        dataset, notices = order_table(X.assign(patient_id=entities), noise[entities])
        assert (dataset.times, dataset.group_column, notices) == (None, "patient_id", [])


def test_transient_entities_stay_grouped_under_drift():
    X, noise, _ = make_daily_table()
    entities = np.arange(ROW_COUNT) // 5
    dataset, notices = order_table(X.assign(patient_id=entities), 20 * PROGRESS + noise[entities])
    assert get_codes(notices) == ["time_drift"]
    assert_array_equal(dataset.groups, entities)


@pytest.mark.parametrize("time_column", [None, "date"])
def test_drifting_panel_is_not_grouped(time_column):
    X, noise, walk = make_daily_table(row_count=1000)
    days, customers = np.divmod(np.arange(1000), 10)
    X = X.assign(date=X["date"].to_numpy()[days], customer_id=customers)
    dataset, notices = order_table(X, 20 * noise[customers] + walk[days] + noise, time_column=time_column)
    assert (dataset.time_column, dataset.groups, dataset.has_detected_groups) == ("date", None, False)
    assert get_codes(notices)[-1] == "persistent_groups"


def test_explicit_groups_are_never_removed():
    X, noise, _ = make_daily_table()
    dataset, notices = order_table(X, noise, groups="kind", time_column="date")
    assert (dataset.groups.max(), notices) == (2, [])


def test_drift_is_detected_under_strong_category_effects():
    X, noise, walk = make_daily_table(row_count=1500)
    days, stores = np.divmod(np.arange(1500), 30)
    X = X.assign(date=X["date"].to_numpy()[days], kind=[f"store {store}" for store in stores])
    dataset, _ = order_table(X, 50 * noise[stores] + walk[days] + noise)
    assert (dataset.time_column, dataset.groups) == ("date", None)
