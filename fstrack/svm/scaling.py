"""Rescaling of a regression problem, so that the float32 loops work for any scale and offset of the target."""

import math
from typing import NamedTuple

import numpy as np

# A larger C, relative to the targets, could overflow the float32 residuals.
MAX_RELATIVE_C = 2.0**60
# The smallest `tol` that the solver can resolve: relative to the targets (float64) and to `epsilon` (float32).
MIN_RELATIVE_TOL = 1e-12
MIN_TOL_PER_EPSILON = 3e-5
# Targets within this multiple of `tol` from the median cause no loss of precision, and are never clipped.
MIN_CLIP_PER_TOL = 1e9


class ScaledRegression(NamedTuple):
    """An equivalent problem with `targets` in [-1, 1]. Its predictions map back as `offset + scale * prediction`."""

    targets: np.ndarray
    C: float
    epsilon: float
    tol: float
    offset: float
    scale: float


def scale_regression(y: np.ndarray, C: float, epsilon: float, tol: float) -> ScaledRegression:
    """Center `y` on its median, and divide it and the parameters by a power of two, which is exact."""
    y = np.asarray(y, dtype=np.float64)
    sorted_y = np.sort(y)
    offset = sorted_y.item((len(y) - 1) // 2) / 2 + sorted_y.item(len(y) // 2) / 2
    # Predictions differ by at most len(y) * C, and the range that they span is within epsilon of a median. A target
    # beyond this limit has its coefficient at a bound, so clipping it does not change the solution.
    limit = max(4 * (len(y) * C + epsilon), MIN_CLIP_PER_TOL * tol)
    targets, magnitude = y - offset, max(offset - sorted_y.item(0), sorted_y.item(-1) - offset)
    if magnitude > limit:
        targets, magnitude = targets.clip(-limit, limit), limit
    scale = math.ldexp(1.0, math.frexp(magnitude)[1])
    epsilon = min(epsilon / scale, 2.0)  # from 1 up, every target is inside the tube
    tol = max(tol / scale, MIN_RELATIVE_TOL, MIN_TOL_PER_EPSILON * epsilon)
    return ScaledRegression(targets / scale, min(C / scale, MAX_RELATIVE_C), epsilon, tol, offset, scale)
