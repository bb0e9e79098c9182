"""A complete fit in one compiled call, which releases the GIL once for all binary classifiers."""

import numpy as np

from fstrack.svm.cache import compute_kernel_matrix, make_complete_cache, make_empty_cache
from fstrack.svm.duplicates import count_duplicates
from fstrack.svm.kernel import FASTMATH, make_points
from fstrack.svm.problem import DualVariables, SolverOptions
from fstrack.svm.solver import solve_dual
from fstrack.utils.jit import device_function, kernel

# The full kernel matrix is faster than on-demand rows up to this row count, or from this column count.
FULL_KERNEL_MAX_ROWS = 500
FULL_KERNEL_MIN_COLUMNS = 64


@device_function(fastmath=FASTMATH)
def _sort_unique_rows(
    multiplicities: np.ndarray, classes: np.ndarray, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first occurrences of the rows sorted by class, and the start index of each class."""
    rows, class_starts = np.empty(len(multiplicities), np.int64), np.full(class_count + 1, 0)
    count = 0
    for class_index in range(class_count):
        for row in range(len(multiplicities)):
            if classes[row] == class_index and multiplicities[row]:
                rows[count] = row
                count += 1
        class_starts[class_index + 1] = count
    return rows[:count], class_starts


@device_function(fastmath=FASTMATH)
def _get_pair_rows(
    unique_rows: np.ndarray, class_starts: np.ndarray, first: int, second: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of two classes, as indices into `unique_rows` and as row indices of the training data."""
    first_size = class_starts[first + 1] - class_starts[first]
    size = first_size + class_starts[second + 1] - class_starts[second]
    indices, rows = np.empty(size, np.int64), np.empty(size, np.int64)
    for point in range(size):
        indices[point] = (
            class_starts[first] + point if point < first_size else class_starts[second] + point - first_size
        )
        rows[point] = unique_rows[indices[point]]
    return indices, rows


@device_function(fastmath=FASTMATH)
def _take_submatrix(gram: np.ndarray, indices: np.ndarray) -> np.ndarray:
    if len(indices) == len(gram):
        return gram
    submatrix = np.empty((len(indices), len(indices)), np.float32)
    for row in range(len(indices)):
        for column in range(len(indices)):
            submatrix[row, column] = gram[indices[row], np.uint64(indices[column])]
    return submatrix


@device_function
def _select_intercept(
    minimum: float, maximum: float, coefficients: np.ndarray, first_cost: float, second_cost: float
) -> float:
    """Select an intercept from the optimal interval, which has nonzero width only if no coefficient is free.

    The result is the midpoint, unless rounding error in unequal costs violates sum(coefficients) = 0. In exact
    arithmetic one coefficient is then free and fixes the intercept at an endpoint, which is what libsvm returns.
    """
    first_count, second_count = 0.0, 0.0
    for coefficient in coefficients:
        first_count += np.rint(max(coefficient, 0.0) / first_cost)
        second_count += np.rint(max(-coefficient, 0.0) / second_cost)
    # Each cost is split into high and low bits, so that its products with the counts are exact.
    first_high, second_high = np.float64(np.float32(first_cost)), np.float64(np.float32(second_cost))
    imbalance = first_count * first_high - second_count * second_high
    imbalance += first_count * (first_cost - first_high) - second_count * (second_cost - second_high)
    return maximum if imbalance > 0 else minimum if imbalance < 0 else (minimum + maximum) / 2


@kernel(fastmath=FASTMATH)
def fit_dual(
    X: np.ndarray,
    targets: np.ndarray,
    classes: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    gamma: float,
    epsilon: float,
    options: SolverOptions,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
    """Fit one binary classifier for each pair of classes. `costs` holds the C of each class, and `weights` scale it.

    Regression on `targets` is one pair whose second class is empty. Return the unique rows sorted by class, their
    coefficients in libsvm's layout, the intercept and step count of each pair, and whether all pairs converged.
    """
    class_count = len(costs)
    multiplicities = count_duplicates(X, targets, weights)
    unique_rows, class_starts = _sort_unique_rows(multiplicities, classes, class_count)
    is_regression = class_starts[1] == len(unique_rows)
    pair_count = class_count * (class_count - 1) // 2
    dual_coef = np.zeros((class_count - 1, len(unique_rows)))
    intercepts, step_counts = np.empty(pair_count), np.empty(pair_count, np.int64)

    # With several pairs, the cache must hold the shared kernel matrix and the submatrix of one pair.
    fits_in_cache = 4.0 * len(unique_rows) ** 2 * min(pair_count, 2) <= options.cache_bytes
    is_shared = fits_in_cache and (len(unique_rows) <= FULL_KERNEL_MAX_ROWS or X.shape[1] >= FULL_KERNEL_MIN_COLUMNS)
    points = make_points(X, unique_rows if is_shared else unique_rows[:0], X[0], gamma)
    shared_gram = compute_kernel_matrix(points)

    pair, all_converged = 0, True
    for first in range(class_count):
        for second in range(first + 1, class_count):
            indices, rows = _get_pair_rows(unique_rows, class_starts, first, second)
            size = len(rows)
            dual, residuals = DualVariables(np.zeros(size), np.empty(size), np.empty(size), epsilon), np.empty(size)
            for point in range(size):
                row = rows[point]
                bound, is_first_class = costs[classes[row]] * multiplicities[row], classes[row] == first
                dual.lower[point] = -bound if is_regression or not is_first_class else 0.0
                dual.upper[point] = bound if is_first_class else 0.0
                residuals[point] = targets[row] if is_regression else 1.0 if is_first_class else -1.0

            if is_shared:
                cache = make_complete_cache(_take_submatrix(shared_gram, indices))
            else:
                points = make_points(X, rows, X[0], gamma)
                is_small = size <= FULL_KERNEL_MAX_ROWS and 4.0 * size**2 <= options.cache_bytes
                cache = (
                    make_complete_cache(compute_kernel_matrix(points))
                    if is_small
                    else make_empty_cache(size, options.cache_bytes)
                )
            minimum, maximum, step_counts[pair], converged = solve_dual(cache, points, dual, residuals, options)

            intercepts[pair] = _select_intercept(minimum, maximum, dual.coefficients, costs[first], costs[second])
            for point in range(size):
                coef_row = second - 1 if classes[rows[point]] == first else first
                dual_coef[coef_row, indices[point]] = dual.coefficients[point]
            all_converged &= converged
            pair += 1
    return unique_rows, dual_coef, intercepts, step_counts, all_converged
