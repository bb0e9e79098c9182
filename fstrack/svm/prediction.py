"""Decision values and one-vs-one voting. Prediction compiles only this module and the kernel, not the solver."""

import numpy as np

from fstrack.svm.kernel import FASTMATH, compute_kernel_block, make_points, make_range
from fstrack.utils.jit import device_function, kernel

# Rows per batch: enough for an efficient matrix product, with memory independent of the row count.
BATCH_SIZE = 64


@device_function(fastmath=FASTMATH)
def _compute_dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@device_function(fastmath=FASTMATH)
def _count_votes(
    gram: np.ndarray, dual_coef: np.ndarray, intercept: np.ndarray, class_starts: np.ndarray, scores: np.ndarray
) -> int:
    """Return the class with most votes, the first on a tie. Write votes plus a confidence below 1/3 to `scores`."""
    class_count = len(scores)
    votes = np.zeros(class_count)
    pair = 0
    for first in range(class_count):
        first_vectors = slice(class_starts[first], class_starts[first + 1])
        for second in range(first + 1, class_count):
            second_vectors = slice(class_starts[second], class_starts[second + 1])
            decision = intercept[pair] + _compute_dot(dual_coef[second - 1][first_vectors], gram[first_vectors])
            decision += _compute_dot(dual_coef[first][second_vectors], gram[second_vectors])
            votes[first if decision > 0 else second] += 1
            scores[first] += decision
            scores[second] -= decision
            pair += 1
    best_class = 0
    for class_index in range(class_count):
        scores[class_index] = votes[class_index] + scores[class_index] / (3 * (abs(scores[class_index]) + 1))
        if votes[class_index] > votes[best_class]:
            best_class = class_index
    return best_class


@kernel(fastmath=FASTMATH)
def compute_decision_values(
    X: np.ndarray, support_vectors: np.ndarray, gamma: float, dual_coef: np.ndarray, intercept: float
) -> np.ndarray:
    """Return the decision value of a regressor or binary classifier for each row of `X`."""
    values = np.full(len(X), intercept)
    if len(support_vectors) == 0:
        return values
    support_points = make_points(support_vectors, make_range(0, len(support_vectors)), support_vectors[0], gamma)
    for start in range(0, len(X), BATCH_SIZE):
        rows = make_range(start, min(start + BATCH_SIZE, len(X)))
        gram = compute_kernel_block(make_points(X, rows, support_vectors[0], gamma), support_points)
        for row in rows:
            values[row] += _compute_dot(dual_coef[0], gram[row - start])
    return values


@kernel(fastmath=FASTMATH)
def predict_one_vs_one(
    X: np.ndarray,
    support_vectors: np.ndarray,
    gamma: float,
    dual_coef: np.ndarray,
    intercept: np.ndarray,
    n_support: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the predicted class index and the class scores of each row of `X`."""
    class_starts = np.zeros(len(n_support) + 1, np.int64)
    for class_index in range(len(n_support)):
        class_starts[class_index + 1] = class_starts[class_index] + n_support[class_index]
    predictions = np.empty(len(X), np.int64)
    scores = np.zeros((len(X), len(n_support)))
    origin = support_vectors[0] if len(support_vectors) else X[0]
    support_points = make_points(support_vectors, make_range(0, len(support_vectors)), origin, gamma)
    for start in range(0, len(X), BATCH_SIZE):
        rows = make_range(start, min(start + BATCH_SIZE, len(X)))
        gram = compute_kernel_block(make_points(X, rows, origin, gamma), support_points)
        for row in rows:
            predictions[row] = _count_votes(gram[row - start], dual_coef, intercept, class_starts, scores[row])
    return predictions, scores
