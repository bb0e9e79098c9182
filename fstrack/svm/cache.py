"""Kernel rows, computed in batches and cached within a memory limit while their coefficients are free."""

from typing import NamedTuple

import numpy as np

from fstrack.svm.kernel import FASTMATH, Points, compute_kernel_block, make_range
from fstrack.utils.jit import device_function

BATCH_SIZE = 48
NO_INDEX = -1


class RowCache(NamedTuple):
    """`values[slots[point]]` is the kernel row of a point, and `slot_points` is the inverse of `slots`.

    If `is_complete`, the cache holds the full kernel matrix and never evicts a row.
    """

    values: np.ndarray
    slots: np.ndarray
    slot_points: np.ndarray
    is_complete: bool


@device_function(fastmath=FASTMATH)
def make_empty_cache(size: int, cache_bytes: float) -> RowCache:
    capacity = int(min(size, cache_bytes / (4 * size)))
    return RowCache(np.empty((capacity, size), np.float32), np.full(size, NO_INDEX), np.full(capacity, NO_INDEX), False)


@device_function(fastmath=FASTMATH)
def make_complete_cache(gram: np.ndarray) -> RowCache:
    slots = make_range(0, len(gram))
    return RowCache(gram, slots, slots, True)


@device_function(fastmath=FASTMATH)
def compute_kernel_matrix(points: Points) -> np.ndarray:
    """Return the kernel matrix of `points`. One triangle is computed and mirrored."""
    coordinates, half_norms = points
    size = len(half_norms)
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, BATCH_SIZE):
        stop = min(start + BATCH_SIZE, size)
        block = compute_kernel_block(
            Points(coordinates[start:stop], half_norms[start:stop]), Points(coordinates[:stop], half_norms[:stop])
        )
        for row in range(start, stop):
            for column in range(stop):
                gram[row, column] = block[row - start, column]
        for column in range(start):
            for row in range(stop - start):
                gram[column, np.uint64(start + row)] = block[row, column]
    return gram


@device_function(fastmath=FASTMATH)
def _take_points(points: Points, indices: np.ndarray) -> Points:
    coordinates = np.empty((len(indices), points.coordinates.shape[1]))
    half_norms = np.empty(len(indices))
    for index in range(len(indices)):
        point = indices[index]
        half_norms[index] = points.half_norms[point]
        for column in range(coordinates.shape[1]):
            coordinates[index, column] = points.coordinates[point, column]
    return Points(coordinates, half_norms)


@device_function(fastmath=FASTMATH)
def fill_kernel_matrix(cache: RowCache, points: Points, working_set: np.ndarray, gram: np.ndarray) -> None:
    """Write the kernel matrix of `working_set` to `gram`, and zero its padding columns."""
    values, slots, _, _ = cache
    uncached_points, uncached_indices = np.empty(len(working_set), np.int64), np.empty(len(working_set), np.int64)
    count = 0
    for row in range(len(working_set)):
        slot = slots[working_set[row]]
        if slot == NO_INDEX:
            uncached_points[count], uncached_indices[count] = working_set[row], row
            count += 1
        else:
            for column in range(len(working_set)):
                gram[row, column] = values[slot, np.uint64(working_set[column])]
        for column in range(len(working_set), gram.shape[1]):
            gram[row, column] = 0
    if count == 0:
        return
    block = compute_kernel_block(_take_points(points, uncached_points[:count]), _take_points(points, working_set))
    for index in range(count):
        row = uncached_indices[index]
        for column in range(len(working_set)):
            gram[row, column] = block[index, column]


@device_function(fastmath=FASTMATH)
def update_residuals(
    cache: RowCache,
    points: Points,
    working_set: np.ndarray,
    changes: np.ndarray,
    is_free: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Apply the coefficient `changes` of `working_set` to `residuals`. Cache only the rows where `is_free`."""
    values, slots, slot_points, is_complete = cache
    uncached_points, uncached_indices = np.empty(len(working_set), np.int64), np.empty(len(working_set), np.int64)
    count = 0
    for index in range(len(working_set)):
        slot, change = slots[working_set[index]], changes[index]
        if change != 0 and slot == NO_INDEX:
            uncached_points[count], uncached_indices[count] = working_set[index], index
            count += 1
        elif change != 0:
            for point in range(len(residuals)):
                residuals[point] -= change * values[slot, point]
            if not (is_free[index] or is_complete):
                slots[working_set[index]] = slot_points[slot] = NO_INDEX

    slot = 0
    for start in range(0, count, BATCH_SIZE):
        block = compute_kernel_block(
            _take_points(points, uncached_points[start : min(start + BATCH_SIZE, count)]), points
        )
        for row in range(len(block)):
            index = uncached_indices[start + row]
            change = changes[index]
            # Rounded like a cached row, so that the result does not depend on the cache contents.
            for point in range(len(residuals)):
                residuals[point] -= change * np.float32(block[row, point])
            while slot < len(slot_points) and slot_points[slot] != NO_INDEX:
                slot += 1
            if is_free[index] and slot < len(slot_points):
                slots[working_set[index]], slot_points[slot] = slot, working_set[index]
                for point in range(len(residuals)):
                    values[slot, point] = block[row, point]
