"""The dual problem shared by classification and regression.

Minimize b'Kb / 2 - targets'b + epsilon * sum|b| subject to sum(b) = 0 and lower <= b <= upper. The residuals are
targets - Kb. Increasing a coefficient decreases the objective at the rate residual + up offset; decreasing it increases
the objective at the rate residual + down offset. At the optimum, no rate of the first kind exceeds one of the second.
"""

from typing import NamedTuple

import numpy as np

from fstrack.svm.kernel import FASTMATH
from fstrack.utils.jit import device_function

# A coefficient within this relative distance of a bound is set to the bound.
BOUND_TOLERANCE = 1e-11


class DualVariables(NamedTuple):
    """The dual coefficients, their bounds, and the weight `epsilon` of their L1 penalty."""

    coefficients: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float


class SolverOptions(NamedTuple):
    """The stopping criteria and the memory limit of the kernel cache."""

    tol: float
    max_iter: int
    cache_bytes: float


@device_function(fastmath=FASTMATH)
def compute_offsets(coefficient: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """Return the up and down offsets. An infeasible direction gets an infinite offset, so searches need no branch."""
    up_offset = epsilon if coefficient < 0 else -epsilon
    down_offset = -epsilon if coefficient > 0 else epsilon
    return (up_offset if coefficient < upper else -np.inf), (down_offset if coefficient > lower else np.inf)


@device_function(fastmath=FASTMATH)
def is_free(coefficient: float, lower: float, upper: float) -> bool:
    """Return True if `coefficient` is strictly within its bounds and nonzero, where the objective is differentiable."""
    return (lower < coefficient) & (coefficient < upper) & (coefficient != 0)


@device_function(fastmath=FASTMATH)
def get_next_bound(coefficient: float, lower: float, upper: float, direction: float) -> float:
    """Return the next bound in `direction`. Zero counts as a bound because the slope changes there."""
    if direction > 0:
        return 0.0 if coefficient < 0 else upper
    return 0.0 if coefficient > 0 else lower


@device_function(fastmath=FASTMATH)
def apply_step(coefficient: float, step: float, bound: float) -> float:
    """Return `coefficient + step`, or exactly `bound` if they differ only by rounding error."""
    reaches_bound = abs(bound - coefficient) - abs(step) <= BOUND_TOLERANCE * max(abs(bound), abs(coefficient))
    return bound if reaches_bound else coefficient + step
