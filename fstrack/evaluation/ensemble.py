"""Greedy ensemble selection with replacement (Caruana et al. 2004), by Brier score or squared error."""

from collections.abc import Sequence

import numpy as np

from fstrack.evaluation.cross_fitting import generate_parts, to_probabilities
from fstrack.records.trial import Predictions

ROUND_COUNT = 25
MAX_MEMBERS = 8
MIN_WEIGHT = 0.05


def select_ensemble(candidates: Sequence[Predictions]) -> tuple[np.ndarray, Predictions]:
    """Return the weight of each of `candidates`, and out-of-fold predictions under weights fitted on other rows.

    The returned weights are the mean of those of the parts, which is more stable than one selection on all rows.
    """
    index = candidates[0].validation_index
    if index.n_classes:
        outputs = np.array([to_probabilities(item).scores for item in candidates], float)
        targets = index.y_true[:, None] == np.arange(index.n_classes)
    else:
        outputs, targets = np.array([item.y_pred[:, None] for item in candidates], float), index.y_true[:, None]
    residuals = outputs - targets
    residuals /= np.abs(residuals).max() or 1
    if index.weights is not None:
        residuals *= np.sqrt(index.weights)[:, None]
    # The loss of any weights is a quadratic form in the products of the residuals.
    parts = [test for _, test in generate_parts(index)]
    products = [(block := residuals[:, rows].reshape(len(outputs), -1)) @ block.T for rows in parts]
    part_weights = [_select_greedily(sum(products) - product) for product in products]
    combined = np.empty(outputs.shape[1:])
    for rows, weights in zip(parts, part_weights, strict=True):
        combined[rows] = np.tensordot(_prune_weights(weights), outputs[:, rows], 1)
    y_pred, scores = (combined.argmax(1), combined) if index.n_classes else (combined[:, 0], None)
    return _prune_weights(np.mean(part_weights, axis=0)), Predictions(index, y_pred, scores, True)


def _select_greedily(products: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(products))
    for _ in range(ROUND_COUNT):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
    return counts / ROUND_COUNT


def _prune_weights(weights: np.ndarray) -> np.ndarray:
    """Each member costs a refit and slows every prediction, so those with little weight are dropped."""
    ranks = np.argsort(-weights, kind="stable").argsort()
    weights = np.where((ranks == 0) | ((ranks < MAX_MEMBERS) & (weights >= MIN_WEIGHT)), weights, 0)
    return weights / weights.sum()
