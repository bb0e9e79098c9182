"""Random sampling. Each tree has a separate generator state, so results do not depend on the number of threads."""

from typing import NamedTuple

import numpy as np

from fstrack.utils.jit import device_function


class Bagging(NamedTuple):
    """The inputs that determine the sample of each tree. Samples are regenerated from them instead of being stored."""

    seed: int
    draw_count: int  # 0 disables the bootstrap: every row is used with its weight
    total_weight: float  # of each tree's sample
    weights: np.ndarray  # per row
    cumulative_weights: np.ndarray  # empty for uniform sampling


@device_function(inline=True, allocates=False)
def _draw_uint64(rng_state: np.ndarray) -> np.uint64:
    """Advance the SplitMix64 generator whose state is `rng_state[0]`."""
    rng_state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng_state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@device_function(inline=True, allocates=False)
def draw_integer(rng_state: np.ndarray, bound: int) -> np.int64:
    """Draw an integer from [0, `bound`)."""
    return np.int64(((_draw_uint64(rng_state) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@device_function(inline=True, allocates=False)
def draw_uniform(rng_state: np.ndarray) -> float:
    return np.int64(_draw_uint64(rng_state) >> np.uint64(11)) * 2.0**-53


@device_function(inline=True, allocates=False)
def _draw_weighted_row(rng_state: np.ndarray, cumulative_weights: np.ndarray) -> int:
    point = draw_uniform(rng_state) * cumulative_weights[-1]
    row, remaining = 0, len(cumulative_weights)
    while remaining > 1:
        half = remaining // 2
        row += half * (cumulative_weights[row + half - 1] <= point)
        remaining -= half
    return row


@device_function(inline=True, allocates=False)
def draw_row_weights(bagging: Bagging, tree_index: int, rng_state: np.ndarray, row_weights: np.ndarray) -> None:
    """Seed `rng_state` for tree `tree_index`, and fill `row_weights` with the weight of each row in its sample."""
    rng_state[0] = bagging.seed
    rng_state[0] = _draw_uint64(rng_state) + np.uint64(tree_index)
    rng_state[0] = _draw_uint64(rng_state)
    for row in range(len(row_weights)):
        row_weights[row] = 0.0 if bagging.draw_count else bagging.weights[row]
    for _ in range(bagging.draw_count):
        if len(bagging.cumulative_weights):
            row_weights[_draw_weighted_row(rng_state, bagging.cumulative_weights)] += 1.0
        else:
            row_weights[draw_integer(rng_state, len(row_weights))] += 1.0


@device_function(inline=True, allocates=False)
def draw_next_item(rng_state: np.ndarray, items: np.ndarray, index: int) -> int:
    """Swap a random item of `items[index:]` into `items[index]` and return it: one step of a Fisher-Yates shuffle."""
    other_index = index + draw_integer(rng_state, len(items) - index)
    items[index], items[other_index] = items[other_index], items[index]
    return items[index]


def build_sum_tree(weights: np.ndarray) -> np.ndarray:
    """Return an array whose second half holds `weights`, and whose entry i is the sum of entries 2i and 2i + 1."""
    level = np.zeros(1 << (len(weights) - 1).bit_length())
    level[: len(weights)] = weights
    levels = [level]
    while len(level) > 1:
        level = level[::2] + level[1::2]
        levels.append(level)
    return np.concatenate([np.zeros(1), *reversed(levels)])


@device_function(inline=True, allocates=False)
def set_item_weight(sum_tree: np.ndarray, item: int, weight: float) -> None:
    index = len(sum_tree) // 2 + item
    sum_tree[np.uint64(index)] = weight
    while index > 1:
        weight += sum_tree[np.uint64(index ^ 1)]
        index >>= 1
        sum_tree[np.uint64(index)] = weight


@device_function(inline=True, allocates=False)
def pop_weighted_item(rng_state: np.ndarray, sum_tree: np.ndarray) -> int:
    """Draw an item with probability proportional to its weight in `sum_tree`, and set that weight to 0."""
    point, index = draw_uniform(rng_state) * sum_tree[1], 1
    while index < len(sum_tree) // 2:
        left_weight = sum_tree[np.uint64(2 * index)]
        # The second condition prevents rounding errors from selecting a subtree of weight 0.
        is_right = (point >= left_weight) & (sum_tree[np.uint64(2 * index + 1)] > 0.0)
        point -= left_weight * is_right
        index = 2 * index + is_right
    item = index - len(sum_tree) // 2
    set_item_weight(sum_tree, item, 0.0)
    return item
