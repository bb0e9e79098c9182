"""The decomposition solver. Each outer iteration optimizes a working set, then updates all residuals."""

import math

import numpy as np

from fstrack.svm.cache import RowCache, fill_kernel_matrix, update_residuals
from fstrack.svm.kernel import FASTMATH, Points
from fstrack.svm.newton import find_free_indices, optimize_free_variables
from fstrack.svm.problem import DualVariables, SolverOptions, compute_offsets, is_free
from fstrack.svm.smo import MAX_WORKING_SET_SIZE, Subproblem, optimize_pairs
from fstrack.svm.working_set import DEFAULT_WORKING_SET_SIZE, select_working_set
from fstrack.utils.jit import device_function

# Working sets are padded to a multiple of this, so that their SIMD loops have no scalar remainder.
PADDING = 64
# A subproblem is solved until its KKT violation is this fraction of the violation of the full problem.
DEFAULT_REDUCTION = 0.3
# The fraction if the free coefficients fit in the working set but not in the cache, so outer iterations are expensive.
UNCACHED_REDUCTION = 0.01
# The fraction if the working set is the full problem. It is limited by float32 precision.
FULL_PROBLEM_REDUCTION = 1e-4
# Subproblems use this fraction of `tol`, so that rounding error does not cause another outer iteration.
TOL_FRACTION = 0.9
# A Newton step on f coefficients costs about NEWTON_COST * f ** 3 iterations of the SMO inner loops.
NEWTON_COST = 0.07
# After this many steps per row, the problem is treated as ill-conditioned and gets larger working sets.
ILL_CONDITIONED_STEPS_PER_ROW = 6
# Over-relaxation reduces the oscillation of SMO in an ill-conditioned problem.
OVER_RELAXATION = 1.6


@device_function(fastmath=FASTMATH)
def _compute_gains(
    dual: DualVariables, residuals: np.ndarray, up_gains: np.ndarray, down_gains: np.ndarray
) -> tuple[float, float]:
    """Write the objective's rate of decrease in each direction. Return the maximum up and minimum down rates."""
    coefficients, lower, upper, epsilon = dual
    max_up, min_down = -np.inf, np.inf
    for point in range(len(residuals)):
        up_offset, down_offset = compute_offsets(coefficients[point], lower[point], upper[point], epsilon)
        up_gains[point], down_gains[point] = residuals[point] + up_offset, -(residuals[point] + down_offset)
        max_up, min_down = max(max_up, up_gains[point]), min(min_down, -down_gains[point])
    return max_up, min_down


@device_function(fastmath=FASTMATH)
def _build_subproblem(
    dual: DualVariables, residuals: np.ndarray, working_set: np.ndarray, center: float, buffer: np.ndarray
) -> Subproblem:
    """Return the subproblem with an uninitialized kernel matrix. `center` lets float32 resolve a small violation."""
    size = len(working_set)
    width = (size + PADDING - 1) // PADDING * PADDING
    coefficients, lower, upper = np.empty(size), np.empty(size), np.empty(size)
    centered, up_offsets, down_offsets = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    for index in range(size):
        point = working_set[index]
        coefficients[index], lower[index], upper[index] = dual.coefficients[point], dual.lower[point], dual.upper[point]
        centered[index] = residuals[point] - center
        up_offsets[index], down_offsets[index] = compute_offsets(
            coefficients[index], lower[index], upper[index], dual.epsilon
        )
    for index in range(size, width):
        centered[index], up_offsets[index], down_offsets[index] = 0, -np.inf, np.inf
    gram = buffer[: size * width].reshape(size, width)
    return Subproblem(DualVariables(coefficients, lower, upper, dual.epsilon), gram, centered, up_offsets, down_offsets)


@device_function(fastmath=FASTMATH)
def _solve_subproblem(subproblem: Subproblem, tol: float, max_steps: int, is_ill_conditioned: bool) -> int:
    """Run SMO, with a Newton step whenever the SMO steps have cost as much as one. Return the SMO step count."""
    size = len(subproblem.gram)
    total_steps, steps_since_newton = 0, 0
    while total_steps < max_steps:
        step_count, converged = optimize_pairs(
            subproblem,
            tol,
            min(size, max_steps - total_steps),
            OVER_RELAXATION if is_ill_conditioned or total_steps else 1.0,
        )
        total_steps += step_count
        steps_since_newton += step_count
        if converged:
            break
        free = find_free_indices(subproblem.dual)
        if steps_since_newton * size > NEWTON_COST * len(free) ** 3:
            optimize_free_variables(subproblem, free)
            steps_since_newton = 0
    return total_steps


@device_function(fastmath=FASTMATH)
def _store_solution(
    dual: DualVariables, working_set: np.ndarray, solution: DualVariables
) -> tuple[np.ndarray, np.ndarray]:
    """Copy the coefficients of `solution` to `dual`. Return their changes and a mask of those that are free."""
    changes, free_mask = np.empty(len(working_set)), np.full(len(working_set), False)
    for index in range(len(working_set)):
        coefficient = solution.coefficients[index]
        changes[index] = coefficient - dual.coefficients[working_set[index]]
        dual.coefficients[working_set[index]] = coefficient
        free_mask[index] = is_free(coefficient, solution.lower[index], solution.upper[index])
    return changes, free_mask


@device_function(fastmath=FASTMATH)
def solve_dual(
    cache: RowCache, points: Points, dual: DualVariables, residuals: np.ndarray, options: SolverOptions
) -> tuple[float, float, int, bool]:
    """Optimize `dual.coefficients` in place. They must be zero initially, and `residuals` must equal the targets.

    Return the minimum and maximum optimal intercept, the step count, and whether the tolerance was met.
    """
    size = len(residuals)
    up_gains, down_gains = np.empty(size), np.empty(size)
    capacity = min(MAX_WORKING_SET_SIZE, max(DEFAULT_WORKING_SET_SIZE, int(math.sqrt(options.cache_bytes / 4))))
    buffer = np.empty(min(size, capacity) * (min(size, capacity) + PADDING), np.float32)
    step_count = 0
    while True:
        max_up, min_down = _compute_gains(dual, residuals, up_gains, down_gains)
        violation, center = max_up - min_down, (max_up + min_down) / 2
        free = find_free_indices(dual)
        if not violation >= options.tol or step_count >= options.max_iter:
            break
        is_ill_conditioned = step_count > ILL_CONDITIONED_STEPS_PER_ROW * size
        working_set = select_working_set(
            up_gains, down_gains, free, capacity if is_ill_conditioned else DEFAULT_WORKING_SET_SIZE
        )
        subproblem = _build_subproblem(dual, residuals, working_set, center, buffer)
        fill_kernel_matrix(cache, points, working_set, subproblem.gram)
        exceeds_cache = len(cache.slot_points) < len(free) < len(working_set)
        if len(working_set) == size:
            reduction = FULL_PROBLEM_REDUCTION
        else:
            reduction = UNCACHED_REDUCTION if exceeds_cache else DEFAULT_REDUCTION
        inner_tol = max(TOL_FRACTION * options.tol, violation * reduction)
        inner_steps = _solve_subproblem(subproblem, inner_tol, options.max_iter - step_count, is_ill_conditioned)
        if inner_steps == 0:  # No progress is possible in float32, and the next iteration would be identical.
            break
        step_count += inner_steps
        changes, free_mask = _store_solution(dual, working_set, subproblem.dual)
        update_residuals(cache, points, working_set, changes, free_mask, residuals)

    # Each free coefficient determines the intercept. If there is none, an interval of intercepts is optimal.
    if len(free):
        total = 0.0
        for point in free:
            total += float(up_gains[point])
        max_up = min_down = total / len(free)
    return max_up, min_down, step_count, violation < options.tol
