import numpy as np
import pytest

from tests.runs import make_plan


@pytest.mark.parametrize(("metric", "expected"), [("error", 0.1), ("f1", 2 / 11), ("roc_auc", 0.5), ("mcc", 0)])
def test_baseline_is_best_constant_prediction(metric, expected):
    X, y = np.random.default_rng(0).normal(size=(100, 3)), (np.arange(100) < 10).astype(int)
    assert make_plan(X, y, metric=metric).info.baseline == pytest.approx(expected)
