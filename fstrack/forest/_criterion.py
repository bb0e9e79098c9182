"""Split gains from left-child sums. A gain is a fraction of the node impurity; vectors hold one element per split."""

from fstrack.forest._node import NodeStats
from fstrack.forest._simd import Vector, compute_log2, is_any_greater, reduce_max, reduce_min, select_le
from fstrack.utils.jit import device_function

NO_GAIN = -1.0
NO_THRESHOLD = 2**31 - 1
# Gains that differ by less than this are tied.
GAIN_TOLERANCE = 1e-11
# The weight of the right child is computed by subtraction, so a smaller fraction of the node weight is rounding error.
MIN_WEIGHT_FRACTION = 1e-14


@device_function(inline=True, allocates=False)
def _apply_min_child_weight(node: NodeStats, left_weight: Vector, gains: Vector) -> Vector:
    min_weight = max(node.min_child_weight, MIN_WEIGHT_FRACTION * node.weight)
    return select_le(min_weight * (node.weight - min_weight), left_weight * (node.weight - left_weight), gains, NO_GAIN)


@device_function(inline=True, allocates=False)
def compute_residual_gains(node: NodeStats, left_weight: Vector, left_residual: Vector) -> Vector:
    gains = left_residual * left_residual * (node.weight / node.impurity) / (left_weight * (node.weight - left_weight))
    return _apply_min_child_weight(node, left_weight, gains)


@device_function(inline=True, allocates=False)
def compute_class_term(node: NodeStats, weight: Vector) -> Vector:
    """Return the contribution of a class with `weight` to the purity of a child."""
    if node.uses_entropy:
        return select_le(weight, 0.0, 0.0, weight * compute_log2(weight))
    return weight * weight


@device_function(inline=True, allocates=False)
def compute_class_gains(node: NodeStats, left_weight: Vector, left_terms: Vector, right_terms: Vector) -> Vector:
    """Return the gains, where `left_terms` and `right_terms` are sums of `compute_class_term` over the classes."""
    right_weight = node.weight - left_weight
    if node.uses_entropy:
        left_impurity = compute_class_term(node, left_weight) - left_terms
        impurity = left_impurity + compute_class_term(node, right_weight) - right_terms
    else:
        impurity = node.weight - (left_terms * right_weight + right_terms * left_weight) / (left_weight * right_weight)
    gains = 1.0 - impurity * (1.0 / node.impurity)
    return _apply_min_child_weight(node, left_weight, select_le(0.0, gains, gains, 0.0))


@device_function(inline=True, allocates=False)
def update_best(
    gains: Vector, thresholds: Vector, best_gains: Vector, best_thresholds: Vector
) -> tuple[Vector, Vector]:
    return select_le(best_gains, gains, gains, best_gains), select_le(best_gains, gains, thresholds, best_thresholds)


@device_function(inline=True, allocates=False)
def reduce_best(gains: Vector, thresholds: Vector, min_gain: float) -> tuple[float, int]:
    """Return the maximum gain and its lowest threshold, or (`min_gain`, NO_THRESHOLD) if no gain exceeds `min_gain`."""
    if not is_any_greater(gains, min_gain + GAIN_TOLERANCE):
        return min_gain, NO_THRESHOLD
    gain = reduce_max(gains)
    return gain, reduce_min(select_le(gain - GAIN_TOLERANCE, gains, thresholds, NO_THRESHOLD))
