import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fstrack import InputError, Model
from fstrack.models import MODELS, Problem, Relative
from fstrack.serving.estimator import fit_estimator
from fstrack.serving.storage import read_model, write_model
from tests import tables
from tests.serving.models import fit_model

BINARY = Problem(150, 8, 2, classes=("no", "yes"))
REGRESSION = Problem(150, 8, 0)


def fit_and_predict(name, problem, params, y=None):
    X, default_y = tables.make_synthetic_data(classes=problem.n_classes)
    y = default_y.to_numpy() if y is None else y
    fitted = fit_estimator(
        lambda: MODELS.get(name).build_estimator(problem, params, 0), X.to_numpy(), y, problem.n_classes
    )
    return fitted.predict_outputs(X.to_numpy())


@pytest.mark.parametrize(("scale", "expected"), [("per_feature", 0.5 / 16), ("power_of_k", 4), ("fraction_of_k", 0.25)])
def test_relative_value_by_scale(scale, expected):
    assert Relative({"low": 0.1, "high": 1.0}, scale).value(0.5, 16) == expected


def test_build_estimator_seeds_nested_components():
    voting = VotingClassifier([("a", RandomForestClassifier()), ("b", RandomForestClassifier(random_state=3))])
    pipeline = make_pipeline(StandardScaler(), CalibratedClassifierCV(voting, cv=KFold(shuffle=True)))
    calibrated = Model("pipeline", pipeline).build_estimator(BINARY, {}, 7)[-1]
    assert [forest.random_state for _, forest in calibrated.estimator.estimators] == [7, 3]
    assert calibrated.cv.random_state == 7
    assert voting.estimators[0][1].random_state is None


def test_build_estimator_copies_estimator_valued_params():
    forest = RandomForestClassifier(class_weight={"yes": 4})
    model = Model("pipeline", make_pipeline(StandardScaler(), LogisticRegression()))
    step = model.build_estimator(BINARY, {"logisticregression": forest}, 7)[-1]
    assert (step.random_state, step.class_weight) == (7, {0: 1, 1: 4})
    assert (forest.random_state, forest.class_weight) == (None, {"yes": 4})


@pytest.mark.parametrize(("classes", "key"), [(("a", "b"), "a"), ((1, 2), 1), ((1, 2), "1"), ((False, True), "false")])
def test_class_weight_keys_are_labels(classes, key):
    estimator = MODELS.get("linear").build_estimator(Problem(9, 2, 2, classes=classes), {"class_weight": {key: 5}}, 0)
    assert estimator.class_weight == {0: 5, 1: 1}


@pytest.mark.parametrize("name", ["linear", "svm", "rf", "cart", "boosting"])
def test_class_weight_with_class_absent_from_fold(name):
    problem = Problem(150, 8, 3, classes=("a", "b", "c"))
    y = np.random.default_rng(0).choice([0, 2], 150)
    params = {"min_samples_leaf": 20} if name in ("rf", "cart") else {"n_estimators": 10} if name == "boosting" else {}
    y_pred = fit_and_predict(name, problem, params | {"class_weight": {"b": 2, "c": 30}}, y)[0]
    assert (y_pred == 2).mean() > (fit_and_predict(name, problem, params, y)[0] == 2).mean() + 0.1


@pytest.mark.parametrize("ranges", [{"max_dept": 3}, {"class_weight": [None, {"yess": 2}]}])
def test_validate_hyperparameters_unknown_name_raises(ranges):
    with pytest.raises(InputError, match="did you mean"):
        MODELS.get("boosting").validate_hyperparameters(BINARY, ranges)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 2},
        {"min_split_gain": 1.0, "min_child_weight": 2.0},
        {"boosting_type": "dart"},
        {"subsample": 0.5, "subsample_freq": 1, "colsample_bytree": 0.5},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_boosting_matches_lightgbm_classifier(params):
    X, y = tables.make_synthetic_data()
    params = {"n_estimators": 15} | params
    MODELS.get("boosting").validate_hyperparameters(BINARY, params)
    expected = lightgbm.LGBMClassifier(**params, random_state=0, n_jobs=1, verbosity=-1).fit(X, y).predict_proba(X)
    assert_allclose(fit_and_predict("boosting", BINARY, params)[1], expected)


def test_boosting_class_weight_dict_matches_lightgbm():
    X, y = tables.make_synthetic_data()
    expected = lightgbm.LGBMClassifier(class_weight={0: 1, 1: 5}, n_jobs=1, verbosity=-1).fit(X, y).predict_proba(X)
    assert_allclose(fit_and_predict("boosting", BINARY, {"class_weight": {"yes": 5}})[1], expected)


@pytest.mark.parametrize("params", [{"reg_alpha": 2.0}, {"objective": "huber"}], ids=str)
def test_boosting_matches_lightgbm_regressor(params):
    X, y = tables.make_synthetic_data(classes=0)
    expected = lightgbm.LGBMRegressor(**params, n_jobs=1, verbosity=-1).fit(X, 50 + y).predict(X)
    assert_array_equal(fit_and_predict("boosting", REGRESSION, params, 50 + y.to_numpy())[0], expected)


def test_boosting_alias_overrides_default_range():
    aliased = {"n_estimators": 100, "learning_rate": 0.1, "num_boost_round": 3, "eta": 0.5}
    expected = fit_and_predict("boosting", BINARY, {"n_estimators": 3, "learning_rate": 0.5})[1]
    assert_array_equal(fit_and_predict("boosting", BINARY, aliased)[1], expected)


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-20), (0, 1e40), (-3e5, 1e-3)])
@pytest.mark.parametrize("name", ["boosting", "linear", "knn"])
def test_regression_r2_is_invariant_to_target_scale(name, offset, scale):
    X, y = tables.make_synthetic_data(300, classes=0)
    X["group"] = np.tile(list("abcdef"), 50)
    y += 3 * (X.group == "c")
    scores = []
    for target in (y, offset + scale * y):
        write_model(fit_model(name, X[:200], target[:200]), "model")
        scores.append(r2_score(target[200:], read_model("model").predict(X[200:])))
    assert scores[0] > 0.5
    assert scores[1] == pytest.approx(scores[0], abs=1e-3)


@pytest.mark.parametrize("name", ["boosting", "linear", "knn"])
def test_regression_with_extreme_target_predicts_finite_values(name):
    y = tables.make_synthetic_data(classes=0)[1].to_numpy(copy=True)
    y[3] = 1e99
    assert np.isfinite(fit_and_predict(name, REGRESSION, {}, y)[0]).all()
