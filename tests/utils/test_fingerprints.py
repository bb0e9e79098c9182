from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fstrack.utils.fingerprints import describe_object


def make_cost_function(cost):
    return lambda y_true, y_pred: np.sum(cost * (y_true != y_pred))


def make_callable(version):
    class Selector:
        __call__ = (lambda self, X, y: X.std(0)) if version == 1 else (lambda self, X, y: X.var(0))

    return Selector()


def test_description_ignores_a_cache_that_the_function_fills():
    cache = {}

    def score_features(X, y):
        cache[len(y)] = X.var(0)

    expected = describe_object(score_features)
    score_features(np.eye(2), [0, 1])
    assert describe_object(score_features) == expected


@pytest.mark.parametrize(
    "make_object",
    [
        lambda value: Ridge(alpha=value),
        lambda value: make_pipeline(StandardScaler(), Ridge(alpha=value)),
        lambda value: make_scorer(fbeta_score, beta=value),
        lambda value: make_scorer(make_cost_function(value)),
        lambda value: make_scorer(make_cost_function(np.array([1, value]))),
        lambda value: make_scorer(make_cost_function([1, value])),
        lambda value: make_callable(value),
        lambda value: partial(np.isin, test_elements={"a", value}),
        lambda value: (lambda y: y in {"a", "b"}) if value == 1 else (lambda y: y in {"a", "c"}),
        lambda value: partial(np.round, decimals=value),
        lambda value: (lambda X, y: X.std(0)) if value == 1 else (lambda X, y: X.var(0)),
    ],
)
def test_description_changes_only_with_parameters_or_code(make_object):
    assert describe_object(make_object(1)) == describe_object(make_object(1)) != describe_object(make_object(2))
