import numpy as np
import pandas as pd
import pytest

from fstrack.forest import IterativeRandomForestClassifier, IterativeRandomForestRegressor, RandomForestClassifier

RULES = [(("x1", "x2", "x3"), ("+", "+", "-")), (("x4", "x5"), ("+", "-"))]
# The output of R's iRF package on `make_rule_data(seed)` for seeds 0, 1 and 2.
R_IRF_RESULTS = [
    {
        "positives": 355,
        "oob_error": [0.103, 0.071, 0.071, 0.07, 0.068],
        "relevant_importance": [0.5163, 0.8016, 0.911, 0.948, 0.9661],
    },
    {
        "positives": 381,
        "oob_error": [0.077, 0.058, 0.064, 0.067, 0.067],
        "relevant_importance": [0.5082, 0.8351, 0.9371, 0.9702, 0.9844],
    },
    {
        "positives": 341,
        "oob_error": [0.076, 0.052, 0.051, 0.051, 0.054],
        "relevant_importance": [0.5334, 0.8436, 0.9394, 0.97, 0.9839],
    },
]


def make_rule_data(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((1000, 30)), columns=[f"x{number}" for number in range(1, 31)])
    rules = ((X.x1 > 0.4) & (X.x2 > 0.4) & (X.x3 < 0.6)) | ((X.x4 > 0.6) & (X.x5 < 0.4))
    return X, (rules ^ (rng.random(1000) < 0.05)).to_numpy(int)


def get_signed_sets(result):
    return list(zip(result.features, result.signs, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_oob_errors_and_importances_match_r(seed):
    expected, (X, y) = R_IRF_RESULTS[seed], make_rule_data(seed)
    assert y.sum() == expected["positives"]
    model = IterativeRandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert model.oob_errors_ == pytest.approx(expected["oob_error"], abs=0.03)
    assert model.iteration_importances_[:, :5].sum(axis=1) == pytest.approx(expected["relevant_importance"], abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_interactions_recovers_noisy_rules(seed):
    X, y = make_rule_data(seed)
    model = IterativeRandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    first, *_, fifth = model.iteration_importances_[:, :5].sum(axis=1)
    assert 0.45 < first < 0.6 and fifth > 0.9
    assert model.oob_errors_[1] < model.oob_errors_[0] and model.oob_errors_[1:].max() < 0.09
    result = model.interactions(X, y, n_bootstraps=10)
    for rule in RULES:
        assert rule in get_signed_sets(result)[:6]
        row = result.iloc[get_signed_sets(result).index(rule)]
        assert row.stability >= 0.9 and row.precision >= 0.8 and row.target_class == 1
    assert set().union(*result.features) <= set(X.columns[:5])
    assert result.contrast.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("seed", "transform", "signs"), [(1, np.asarray, "++-"), (3, np.exp, "++-"), (1, np.negative, "--+")]
)
def test_interactions_recovers_noise_free_conjunction(seed, transform, signs):
    X = np.random.default_rng(seed).normal(size=(1500, 60))
    y = (X[:, 0] > -0.5) & (X[:, 1] > -0.5) & (X[:, 2] < 0.5)
    model = IterativeRandomForestClassifier(50, random_state=0).fit(transform(X), y)
    result = model.interactions(transform(X), y, n_bootstraps=6)
    assert get_signed_sets(result)[0] == (("x0", "x1", "x2"), tuple(signs))
    assert result.precision[0] > 0.98
    assert set().union(*result.features) == {"x0", "x1", "x2"}


@pytest.mark.parametrize("noise", [0, 1])
def test_interactions_is_empty_for_single_main_effect(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 60))
    y = X[:, 0] + noise * rng.normal(size=1500) > 0
    assert IterativeRandomForestClassifier(50, random_state=0).fit(X, y).interactions(X, y, n_bootstraps=8).empty


@pytest.mark.parametrize("seed", range(3))
def test_interactions_is_empty_for_shuffled_labels(seed):
    X, y = make_rule_data(seed)
    y = np.random.default_rng(seed).permutation(y)
    result = IterativeRandomForestClassifier(random_state=0).fit(X, y).interactions(X, y, n_bootstraps=10)
    assert result.empty
    assert list(result) == ["features", "signs", "stability", "prevalence", "contrast", "precision", "target_class"]


def test_interactions_in_regression_is_independent_of_n_jobs():
    X, y = make_rule_data(0)
    model = IterativeRandomForestRegressor(30, max_features="sqrt", random_state=0).fit(X, y)
    result = model.interactions(X, y, n_bootstraps=6)
    assert set(RULES) <= set(get_signed_sets(result)) and set(result.target_class) == {"high"}
    pd.testing.assert_frame_equal(result, model.set_params(n_jobs=2).interactions(X, y, n_bootstraps=6))


def test_interactions_reports_rule_per_class():
    X = np.random.default_rng(0).random((800, 70))
    y = np.array(["sw", "se", "nw", "ne"])[(X[:, 2] > 0.5) + 2 * (X[:, 66] > 0.5)]
    model = IterativeRandomForestClassifier(30, class_weight="balanced", random_state=0).fit(X, y)
    best = model.interactions(X, y, n_bootstraps=4).groupby("target_class").first()
    assert best.signs.map("".join).to_dict() == {"sw": "--", "se": "+-", "nw": "-+", "ne": "++"}
    assert set(best.features) == {("x2", "x66")}
    assert set(model.interactions(X, y, n_bootstraps=2, target_class="nw").target_class) == {"nw"}


def test_first_iteration_matches_random_forest():
    X, y = make_rule_data(0)
    first = IterativeRandomForestClassifier(10, n_iterations=1, random_state=3).fit(X, y)
    np.testing.assert_equal(first.node_values_, RandomForestClassifier(10, random_state=3).fit(X, y).node_values_)


def test_feature_sampling_is_proportional_to_weights():
    X, y = make_rule_data(0)
    X_subset = X.iloc[:, :6].assign(constant=1.0)
    model = IterativeRandomForestClassifier(3000, n_iterations=2, max_features=1, max_depth=1, random_state=0)
    roots = model.fit(X_subset[:200], y[:200]).node_columns_[model.tree_roots_[:-1]]
    assert np.bincount(roots, minlength=7) / 3000 == pytest.approx(model.feature_weights_, abs=0.025)
    assert 6 not in roots


def test_oob_selection_keeps_last_minimum():
    X, y = make_rule_data(1)
    model = IterativeRandomForestClassifier(20, n_iterations=8, oob_selection=True, oob_score=True, random_state=0)
    errors = model.fit(X, y).oob_errors_
    assert model.iteration_ == np.flatnonzero(errors == errors.min())[-1] + 1
    assert model.oob_error_ == errors.min()
    truncated = IterativeRandomForestClassifier(20, n_iterations=model.iteration_, random_state=0).fit(X, y)
    np.testing.assert_equal(model.predict_proba(X), truncated.predict_proba(X))
    assert model.fit(y[:, None], y).iteration_ == 8


def test_iteration_stops_without_splits():
    X, y = np.ones((10, 2)), np.arange(10) % 2
    model = IterativeRandomForestClassifier().fit(X, y)
    assert model.iteration_ == 1
    assert model.interactions(X, y).empty


@pytest.mark.parametrize("params", [{"n_bootstraps": 0}, {"depth": 1}, {"target_class": 7}, {"min_contrast": "a"}])
def test_interactions_error_names_invalid_parameter(params):
    X, y = make_rule_data(0)
    with pytest.raises(ValueError, match=next(iter(params))):
        IterativeRandomForestClassifier(2).fit(X, y).interactions(X, y, **params)


def test_interactions_rejects_different_rows():
    X, y = make_rule_data(0)
    with pytest.raises(ValueError, match="passed to fit"):
        IterativeRandomForestClassifier(2).fit(X, y).interactions(X[:500], y[:500])
