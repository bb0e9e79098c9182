"""The score of the best constant prediction."""

from contextlib import suppress

import numpy as np

from fstrack.evaluation.decisions import Decision
from fstrack.evaluation.scorer_input import FoldEstimator, Outputs, get_scorer_input
from fstrack.evaluation.splits import Splits
from fstrack.evaluation.threshold import ThresholdRule
from fstrack.metrics.scoring import Scorer
from fstrack.records.dataset import Dataset
from fstrack.records.trial import Predictions
from fstrack.utils.weights import compute_median


def compute_baseline(
    scorer: Scorer, dataset: Dataset, splits: Splits, decision: Decision | None = None
) -> float | None:
    """Return the best value of the study's metric among constant predictions, or None if it is undefined for them.

    If `decision` requires a level, such as a specificity, it is the value for random predictions at that level.
    """
    index, metric = splits.validation_index, scorer.metric
    weights = index.weights
    constants, priors = [np.average(index.y_true, weights=weights), compute_median(index.y_true, weights)], None
    if index.n_classes:
        sizes = np.bincount(index.y_true, weights, index.n_classes)
        if decision and isinstance(rule := decision.threshold, ThresholdRule):
            chance_score = rule.compute_chance_score(metric, sizes[rule.positive] / sizes.sum())
            if chance_score is not None:
                return chance_score
        constants = list({sizes.argmax(), sizes.argmin(), 0, 1})
        if metric.error_costs is not None:
            constants = [(sizes @ metric.error_costs).argmin()]
        priors = sizes / sizes.sum() if metric.needs_probabilities else None

    rows = np.concatenate([test for _, test in splits.pairs])
    blocks = np.split(rows, np.flatnonzero(np.diff(index.fold)) + 1)

    def score_constant(constant: float) -> float | None:
        def predict_constant(row_count: int) -> Outputs:
            scores = None if priors is None else np.broadcast_to(priors, (row_count, len(priors)))
            return np.full(row_count, constant), scores

        custom_scores = None
        if metric.scorer:
            estimator = FoldEstimator(dataset.schema, lambda X: predict_constant(np.shape(X)[0]))
            custom_scores = np.full(index.fold_count, np.nan)
            with suppress(Exception):  # a scorer may need a real model; if it is broken, the trials report that
                inputs = (get_scorer_input(dataset, test) for test in blocks)
                custom_scores[:] = [metric.scorer(estimator, *arguments) for arguments in inputs]
        predictions = Predictions(index, *predict_constant(len(index.y_true)), True, custom_scores)
        return scorer.score(predictions).metrics.get(metric.name)

    values = [value for value in map(score_constant, constants) if value is not None]
    return min(values, key=metric.to_loss, default=None)
