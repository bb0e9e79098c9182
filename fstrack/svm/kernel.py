"""The RBF kernel minus one.

The dual coefficients sum to zero, so subtracting 1 from every kernel value leaves the decision function unchanged. It
preserves in float32 the digits that distinguish nearby rows, which a large C amplifies.
"""

import math
from typing import NamedTuple

import numpy as np

from fstrack.utils.jit import device_function

# Reassociation lets sums vectorize. "ninf" is excluded because the solver uses infinities as masks.
FASTMATH = {"contract", "reassoc", "nsz"}

LN2 = math.log(2)
# Below this exponent, exp(x) - 1 rounds to -1.
MIN_EXPONENT = -40.0
# Taylor coefficients of (exp(x) - 1) / x, highest power first. The error is below 1e-11 for |x| <= ln(2) / 2.
TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(9, 0, -1))


class Points(NamedTuple):
    """Rows scaled so that K(i, j) = exp(coordinates[i] @ coordinates[j] - half_norms[i] - half_norms[j])."""

    coordinates: np.ndarray
    half_norms: np.ndarray


@device_function
def make_range(start: int, stop: int) -> np.ndarray:
    """Return `np.arange(start, stop)`, which takes longer to compile."""
    values = np.empty(stop - start, np.int64)
    for offset in range(stop - start):
        values[offset] = start + offset
    return values


@device_function(fastmath=FASTMATH)
def make_points(X: np.ndarray, rows: np.ndarray, origin: np.ndarray, gamma: float) -> Points:
    """Convert `X[rows]` to points. An `origin` within the data avoids cancellation from large feature offsets."""
    scale = math.sqrt(2 * gamma)
    coordinates = np.empty((len(rows), X.shape[1]))
    half_norms = np.empty(len(rows))
    for point in range(len(rows)):
        row = rows[point]
        squared_norm = 0.0
        for column in range(X.shape[1]):
            value = (X[row, column] - origin[column]) * scale
            coordinates[point, column] = value
            squared_norm += value * value
        half_norms[point] = squared_norm / 2
    return Points(coordinates, half_norms)


@device_function(fastmath=FASTMATH)
def _compute_expm1(exponent: float) -> float:
    """Return exp(exponent) - 1 for `exponent <= 0`. A libm call would prevent vectorization."""
    exponent = exponent if exponent > MIN_EXPONENT else MIN_EXPONENT
    exponent = exponent if exponent < 0.0 else 0.0
    binary_exponent = np.rint(exponent * (1 / LN2))
    remainder = exponent - binary_exponent * LN2
    series = 0.0
    for coefficient in TAYLOR_COEFFICIENTS:
        series = (series + coefficient) * remainder
    power_of_two = np.int64((np.int64(np.int32(binary_exponent)) + 1023) << 52).view(np.float64)
    return power_of_two * series + (power_of_two - 1.0)


@device_function(fastmath=FASTMATH)
def compute_kernel_block(left: Points, right: Points) -> np.ndarray:
    """Return K - 1, with one row per point of `left` and one column per point of `right`."""
    block = np.dot(left.coordinates, right.coordinates.T)
    right_norms = right.half_norms
    for row in range(block.shape[0]):
        left_norm = left.half_norms[row]
        for column in range(block.shape[1]):
            block[row, column] = _compute_expm1(block[row, column] - left_norm - right_norms[column])
    return block
