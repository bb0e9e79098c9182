"""Sequential minimal optimization (SMO) of a working set, in branch-free float32 loops."""

from typing import NamedTuple

import numpy as np

from fstrack.svm.kernel import FASTMATH
from fstrack.svm.problem import DualVariables, apply_step, compute_offsets, get_next_bound
from fstrack.utils.jit import device_function

# A search packs each value and its index into one int32, because an integer maximum vectorizes and an argmax
# does not. The index occupies the low bits, which limits the size of a working set.
MAX_WORKING_SET_SIZE = 8192
INDEX_MASK = MAX_WORKING_SET_SIZE - 1
# The curvature used for a pair of identical rows.
MIN_CURVATURE = np.float32(1e-12)


class Subproblem(NamedTuple):
    """A working set. The float32 arrays are padded for SIMD with entries that are infeasible in both directions."""

    dual: DualVariables
    gram: np.ndarray
    residuals: np.ndarray
    up_offsets: np.ndarray
    down_offsets: np.ndarray


@device_function(fastmath=FASTMATH)
def _to_sortable_int(value: np.float32) -> np.int32:
    """Return an integer with the same sort order as `value`."""
    bits = np.float32(value).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@device_function(fastmath=FASTMATH)
def _pack_index(bits: np.int32, index: int) -> np.int32:
    return np.int32((bits & ~INDEX_MASK) | index)


@device_function(fastmath=FASTMATH)
def optimize_pairs(subproblem: Subproblem, tol: float, max_steps: int, relaxation: float) -> tuple[int, bool]:
    """Update pairs of coefficients until the KKT violation is below `tol`. Return (step count, converged).

    Each step is `relaxation` times the optimal step of its pair; any factor below 2 decreases the objective.
    The loops are in one function because a call with array arguments costs as much as a loop over a small working set.
    """
    (coefficients, lower, upper, epsilon), gram, residuals, up_offsets, down_offsets = subproblem
    i_up, i_low, step = 0, 0, 0.0
    for step_count in range(max_steps + 1):
        # Apply the previous step to the residuals, and select the coefficient with the largest up gain.
        best_key = np.int32(-(2**31))
        for variable in range(len(residuals)):
            residuals[variable] -= np.float32(step) * (gram[i_up, variable] - gram[i_low, variable])
            best_key = max(
                best_key, _pack_index(_to_sortable_int(residuals[variable] + up_offsets[variable]), variable)
            )
        i_up = int(best_key & INDEX_MASK)
        gain = residuals[i_up] + up_offsets[i_up]

        # Second-order selection: the pair whose unconstrained step gives the largest decrease of the objective.
        best_key, max_slope_bits = np.int32(0), np.int32(0)
        for variable in range(len(residuals)):
            slope = gain - (residuals[variable] + down_offsets[variable])
            slope = slope if slope > 0 else np.float32(0)
            decrease = slope * slope / (MIN_CURVATURE - gram[i_up, variable])
            best_key = max(best_key, _pack_index(np.float32(decrease).view(np.int32), variable))
            max_slope_bits = max(max_slope_bits, np.float32(slope).view(np.int32))
        i_low = int(best_key & INDEX_MASK)
        if np.int32(max_slope_bits).view(np.float32) < tol or best_key <= INDEX_MASK:
            return step_count, True
        if max(i_up, i_low) >= len(coefficients):  # A NaN residual can select a padding entry.
            return step_count, True
        if step_count == max_steps:
            break

        up_bound = get_next_bound(coefficients[i_up], lower[i_up], upper[i_up], 1.0)
        low_bound = get_next_bound(coefficients[i_low], lower[i_low], upper[i_low], -1.0)
        step = (gain - (residuals[i_low] + down_offsets[i_low])) / (2.0 * (MIN_CURVATURE - gram[i_up, i_low]))
        step = min(relaxation * step, up_bound - coefficients[i_up], coefficients[i_low] - low_bound)
        coefficients[i_up] = apply_step(coefficients[i_up], step, up_bound)
        coefficients[i_low] = apply_step(coefficients[i_low], -step, low_bound)
        up_offsets[i_up], down_offsets[i_up] = compute_offsets(coefficients[i_up], lower[i_up], upper[i_up], epsilon)
        up_offsets[i_low], down_offsets[i_low] = compute_offsets(
            coefficients[i_low], lower[i_low], upper[i_low], epsilon
        )
    return max_steps, False
