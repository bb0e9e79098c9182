"""Newton steps on all free coefficients of a working set.

With a large C and overlapping classes the problem is ill-conditioned, and SMO needs millions of iterations. A Newton
step moves to the minimum over the free coefficients, or to the first bound in that direction.
"""

import math

import numpy as np

from fstrack.svm.kernel import FASTMATH
from fstrack.svm.problem import DualVariables, apply_step, compute_offsets, get_next_bound, is_free
from fstrack.svm.smo import Subproblem
from fstrack.utils.jit import device_function

# Relative diagonal regularization that exceeds the float32 rounding error of the kernel values.
RIDGE = 1e-7


@device_function(fastmath=FASTMATH)
def find_free_indices(dual: DualVariables) -> np.ndarray:
    """Return the indices of the free coefficients."""
    coefficients, lower, upper, _ = dual
    free = np.empty(len(coefficients), np.int64)
    count = 0
    for variable in range(len(coefficients)):
        free[count] = variable
        count += is_free(coefficients[variable], lower[variable], upper[variable])
    return free[:count]


@device_function(fastmath=FASTMATH)
def _build_linear_system(subproblem: Subproblem, free: np.ndarray) -> np.ndarray:
    """Return the upper triangle of the kernel matrix of `free`, with the negative gradient and ones as two columns."""
    _, gram, residuals, up_offsets, _ = subproblem
    size = len(free)
    system = np.empty((size, size + 2))
    max_magnitude = 1e-4
    for row in range(size):
        for column in range(row, size):
            value = gram[free[row], free[column]]
            system[row, column] = 1.0 + value
            max_magnitude = max(max_magnitude, -value)
        system[row, size] = residuals[free[row]] + up_offsets[free[row]]
        system[row, size + 1] = 1.0
    for row in range(size):
        system[row, row] += RIDGE * max_magnitude * math.sqrt(size)
    return system


@device_function(fastmath=FASTMATH)
def _factorize_system(system: np.ndarray) -> bool:
    """Cholesky-factorize in place and forward-solve the last two columns. Return False on a non-positive pivot."""
    size, width = system.shape
    for row in range(size):
        columns = range(np.uint64(row), np.uint64(width))  # Unsigned indices skip the wraparound check.
        # Unrolled over four rows, because the loop is bound by its stores.
        for previous_row in range(0, row - 3, 4):
            a, b, c, d = (
                system[previous_row, row],
                system[previous_row + 1, row],
                system[previous_row + 2, row],
                system[previous_row + 3, row],
            )
            for column in columns:
                system[row, column] -= (a * system[previous_row, column] + b * system[previous_row + 1, column]) + (
                    c * system[previous_row + 2, column] + d * system[previous_row + 3, column]
                )
        for previous_row in range(row - row % 4, row):
            a = system[previous_row, row]
            for column in columns:
                system[row, column] -= a * system[previous_row, column]
        if not system[row, row] > 0:
            return False
        scale = 1 / math.sqrt(system[row, row])
        for column in columns:
            system[row, column] *= scale
    return True


@device_function(fastmath=FASTMATH)
def _solve_direction(factor: np.ndarray, direction: np.ndarray) -> None:
    """Write to `direction` the Newton step under the constraint that its entries sum to zero."""
    size = len(factor)
    inner_product, norm = 0.0, 0.0
    for row in range(size):
        inner_product += factor[row, size] * factor[row, size + 1]
        norm += factor[row, size + 1] * factor[row, size + 1]
    for row in range(size - 1, -1, -1):
        factor[row, size] -= inner_product / norm * factor[row, size + 1]
        partial_sum = 0.0
        for column in range(np.uint64(row + 1), np.uint64(size)):
            partial_sum += factor[row, column] * direction[column]
        direction[row] = (factor[row, size] - partial_sum) / factor[row, row]


@device_function(fastmath=FASTMATH)
def _remove_variable(factor: np.ndarray, removed: int) -> None:
    """Remove the variable `removed` from `factor` by Givens rotations. Its subsequent steps are zero."""
    size, width = factor.shape
    for row in range(removed + 1, size):
        if factor[removed, row] == 0:
            continue
        radius = math.sqrt(factor[row, row] ** 2 + factor[removed, row] ** 2)
        cosine, sine = factor[row, row] / radius, factor[removed, row] / radius
        for column in range(np.uint64(row), np.uint64(width)):
            retained_value, removed_value = factor[row, column], factor[removed, column]
            factor[row, column] = cosine * retained_value + sine * removed_value
            factor[removed, column] = cosine * removed_value - sine * retained_value
    for row in range(removed):
        factor[row, removed] = 0.0
    for column in range(removed, width):
        factor[removed, column] = column == removed


@device_function(fastmath=FASTMATH)
def _move_to_bound(dual: DualVariables, free: np.ndarray, direction: np.ndarray) -> tuple[float, int]:
    """Move along `direction` up to the first bound. Return the step length and the blocking index, or -1 if none."""
    coefficients, lower, upper, _ = dual
    step_length, blocking_index = 1.0, -1
    for index in range(len(free)):
        variable = free[index]
        distance = (
            get_next_bound(coefficients[variable], lower[variable], upper[variable], direction[index])
            - coefficients[variable]
        )
        if direction[index] != 0 and not is_free(coefficients[variable], lower[variable], upper[variable]):
            return 0.0, index
        if abs(distance) < step_length * abs(direction[index]):
            step_length, blocking_index = distance / direction[index], index
    for index in range(len(free)):
        variable = free[index]
        bound = get_next_bound(coefficients[variable], lower[variable], upper[variable], direction[index])
        coefficients[variable] = apply_step(coefficients[variable], step_length * direction[index], bound)
    return step_length, blocking_index


@device_function(fastmath=FASTMATH)
def optimize_free_variables(subproblem: Subproblem, free: np.ndarray) -> None:
    """Minimize over the `free` variables, fixing each variable that reaches a bound."""
    (coefficients, lower, upper, epsilon), gram, residuals, up_offsets, down_offsets = subproblem
    size = len(free)
    factor = _build_linear_system(subproblem, free)
    if not _factorize_system(factor):
        return
    initial_coefficients, direction = np.empty(size), np.empty(size)
    for index in range(size):
        initial_coefficients[index] = coefficients[free[index]]
    for _ in range(size - 1):
        _solve_direction(factor, direction)
        step_length, blocking_index = _move_to_bound(subproblem.dual, free, direction)
        if blocking_index < 0:
            break
        for row in range(size):
            factor[row, size] *= 1 - step_length
        _remove_variable(factor, blocking_index)

    # Summed in float64, because large changes nearly cancel.
    residual_changes = np.zeros(len(residuals))
    for index in range(size):
        variable = free[index]
        up_offsets[variable], down_offsets[variable] = compute_offsets(
            coefficients[variable], lower[variable], upper[variable], epsilon
        )
        change = coefficients[variable] - initial_coefficients[index]
        for column in range(len(residual_changes)):
            residual_changes[column] += change * gram[variable, column]
    for column in range(len(residual_changes)):
        residuals[column] -= residual_changes[column]
