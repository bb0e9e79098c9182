import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from fstrack.records.dataset import Column, Dataset, Schema
from fstrack.relevance import compute_q_values, list_relevance, sampling
from fstrack.relevance.conditional import adjust_p_values
from fstrack.relevance.terms import compute_quantiles

SEEDS = range(30)
MAX_NOISE_DISCOVERIES = 3  # the nominal 10% of SEEDS


def make_dataset(X, y, text=(), **fields):
    columns = tuple(Column(f"c{index}", "text" if index in text else "number") for index in range(X.shape[1]))
    task = "regression" if y.dtype.kind == "f" else "classification"
    return Dataset(
        X, y if task == "regression" else y.astype(int), Schema(columns, "y", task), np.arange(len(y)), **fields
    )


def find_relevant(X, y, fdr=0.01, **fields):
    return np.flatnonzero(compute_q_values(make_dataset(X, y, **fields), 0) <= fdr).tolist()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("is_classification", [False, True])
@pytest.mark.parametrize(
    ("compute_signal", "expected"),
    [
        pytest.param(lambda X: X[:, 0] - X[:, 1], [0, 1], id="linear"),
        pytest.param(lambda X: X[:, 0] ** 2 - 1, [0], id="u_shape"),
        pytest.param(lambda X: np.cos(4 * X[:, 0]), [0], id="wave"),
        pytest.param(lambda X: np.sign(X[:, 0] * X[:, 1]), [0, 1], id="xor"),
        pytest.param(lambda X: np.sign(X[:, :3].prod(axis=1)), [0, 1, 2], id="parity"),
    ],
)
def test_q_values_detect_signal(rng, compute_signal, expected, is_classification):
    X = rng.normal(size=(600, 20))
    y = compute_signal(X) + 0.5 * rng.normal(size=600)
    assert find_relevant(X, y > 0 if is_classification else y) == expected


def test_q_values_detect_weak_feature_beside_strong_ones(rng):
    X = rng.normal(size=(300, 30))
    y = X[:, :5].sum(axis=1) + 0.15 * X[:, 5] + 0.3 * rng.normal(size=300)
    assert stats.pearsonr(X[:, 5], y).pvalue > 0.01
    assert find_relevant(X, y) == [0, 1, 2, 3, 4, 5]


def test_q_values_detect_categories_and_missing_values(rng):
    codes = np.column_stack([rng.integers(count, size=1500) for count in (3, 150, 150, 1500)])
    X = np.hstack([codes, np.where(rng.random((1500, 2)) < 0.3, np.nan, rng.normal(size=(1500, 2)))])
    y = (codes[:, 0] == 1) + rng.normal(size=150)[codes[:, 1]] + np.isnan(X[:, 4]) + rng.normal(size=1500)
    assert find_relevant(X, y, text=range(4)) == [0, 1, 4]


def test_q_values_detect_effect_on_variance_and_on_one_class(rng):
    X = rng.normal(size=(600, 10))
    assert find_relevant(X, np.exp(X[:, 0]) * rng.normal(size=600)) == [0]
    y = rng.integers(8, size=600)
    X[:, 3] += y == 7
    assert find_relevant(X, y) == [3]


def make_rare_values(rng):
    return make_dataset(1.0 * (rng.random((300, 60)) < np.geomspace(0.005, 0.2, 60)), rng.random(300) < 0.05)


def make_categories(rng):
    X = np.column_stack([rng.integers(count, size=200) for count in (2, 5, 20, 100, 1000)])
    return make_dataset(1.0 * X, rng.lognormal(size=200), text=range(5))


def make_patients(rng, group_count=60):
    groups = rng.integers(group_count, size=300)
    X = rng.normal(size=(group_count, 12))[groups] + rng.normal(size=(300, 12)) * np.repeat([0, 1], 6)
    X[:, 0] = groups
    return make_dataset(X, rng.normal(size=group_count)[groups] + 0.3 * rng.normal(size=300), [0], groups=groups)


def make_random_walks(rng):
    walks, times = rng.normal(size=(300, 11)).cumsum(axis=0), rng.permutation(300)
    return make_dataset(walks[times, 1:], walks[times, 0], times=1.0 * times)


def make_smooth_series(rng):
    series = rng.normal(size=(500, 11)).cumsum(axis=0).cumsum(axis=0)
    return make_dataset(series[:, 1:], series[:, 0], times=np.arange(500.0))


def make_panel(rng):
    walks = rng.normal(size=(80, 5, 11)).cumsum(axis=0) + rng.normal(size=(80, 1, 11)).cumsum(axis=0)
    times, groups = np.divmod(np.arange(400), 5)
    return make_dataset(walks.reshape(400, 11)[:, 1:], walks[..., 0].ravel(), groups=groups, times=1.0 * times)


DEPENDENT_NOISE = [make_patients, lambda rng: make_patients(rng, 6), make_random_walks, make_panel]


@pytest.mark.parametrize("make_noise", [make_rare_values, make_categories, make_smooth_series, *DEPENDENT_NOISE])
def test_q_values_control_discoveries_on_noise(make_noise):
    minima = np.array([compute_q_values(make_noise(np.random.default_rng(seed)), seed).min() for seed in SEEDS])
    assert (minima <= 0.1).sum() <= MAX_NOISE_DISCOVERIES


@pytest.mark.parametrize("make_noise", DEPENDENT_NOISE)
def test_q_values_detect_signal_in_dependent_rows(rng, make_noise):
    dataset = make_noise(rng)
    dataset = replace(dataset, y=dataset.y + 2 * dataset.X[:, 8])
    assert np.flatnonzero(compute_q_values(dataset, 0) <= 0.01).tolist() == [8]
    assert (compute_q_values(replace(dataset, groups=None, times=None), 0) <= 0.01).sum() > 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row_count", [2, 3, 5, 40])
@pytest.mark.parametrize("text", [(), range(5)])
@pytest.mark.parametrize("structure", [(), ("groups",), ("times",), ("groups", "times")])
def test_q_values_are_valid_on_degenerate_tables(rng, row_count, text, structure):
    X = rng.normal(size=(row_count, 5)) * [0, np.nan, 1e300, 1e-300, 1]
    fields = {name: np.arange(row_count) // 2 for name in structure}
    q_values = compute_q_values(make_dataset(X, np.arange(row_count) % 2, text, **fields), 0)
    assert q_values[:2].tolist() == [1, 1]
    assert ((q_values > 0.1) & (q_values <= 1)).all()


def test_q_values_are_independent_of_thread_count(rng):
    dataset = make_patients(rng)
    dataset = replace(dataset, y=dataset.y + dataset.X[:, 8])
    np.testing.assert_array_equal(compute_q_values(dataset, 1), compute_q_values(dataset, 1, thread_count=3))


def test_q_values_raise_when_stopped(rng):
    polls = iter([False, False])
    with pytest.raises(TimeoutError):
        compute_q_values(make_patients(rng), 0, should_stop=lambda: next(polls, True))


def test_q_values_screen_wide_table(rng, monkeypatch):
    monkeypatch.setattr("fstrack.relevance.q_values.MAX_TESTED_CELLS", 4_000)
    X = rng.normal(size=(200, 500))
    y = X[:, 100] + X[:, 400] > 0
    X[:, 100] *= 1e300
    X[::9, 400] = np.nan
    assert find_relevant(X, y) == [100, 400]


def test_q_values_screen_sparse_table(rng, monkeypatch):
    monkeypatch.setattr("fstrack.relevance.q_values.MAX_TESTED_CELLS", 100_000)
    y = rng.random(2000) < 0.5
    signal = sparse.csc_array(1.0 * (rng.random((2000, 2)) < 0.005 + 0.1 * y[:, None]))
    X = sparse.hstack([sparse.random_array((2000, 100_000), density=0.001, rng=rng), signal], format="csc")
    tracemalloc.start()
    relevant, (_, peak_bytes) = find_relevant(X, y), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert relevant == [100_000, 100_001]
    assert peak_bytes < 100 * 2**20  # a dense copy has 1.6 GB


def test_sample_rows_keeps_rare_class(rng):
    y = np.arange(100_000) % 1000 == 0
    rows = sampling.sample_rows(make_dataset(np.empty((len(y), 1)), y), rng)
    assert (len(rows), y[rows].sum()) == (sampling.MAX_SAMPLE_ROWS, 100)


def test_quantiles_and_adjustment_match_scipy(rng):
    X = np.where(rng.random((50, 4)) < 0.2, np.nan, rng.integers(6, size=(50, 4)))
    expected = (stats.rankdata(X, axis=0, nan_policy="omit") - 0.5) / (~np.isnan(X)).sum(axis=0)
    np.testing.assert_allclose(compute_quantiles(X), expected)
    p_values = rng.random(40) ** 3
    np.testing.assert_allclose(adjust_p_values(p_values), stats.false_discovery_control(p_values))


def test_list_relevance_sorts_and_includes_the_bound():
    records = list_relevance(["a", "b", "c"], np.array([0.5, 0.1, 1e-9]), 0.1)
    assert [(record.feature, record.relevant) for record in records] == [("c", True), ("b", True), ("a", False)]
