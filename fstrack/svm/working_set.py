"""Selection of the coefficients that the next outer iteration optimizes."""

import numpy as np

from fstrack.svm.kernel import FASTMATH, make_range
from fstrack.utils.jit import device_function

# The size limit of a working set, unless the problem is ill-conditioned.
DEFAULT_WORKING_SET_SIZE = 1024
# The minimum number of KKT violators added in each direction.
MIN_VIOLATOR_COUNT = 96
# Up to this size, the working set is the full problem.
MAX_UNDECOMPOSED_SIZE = 256


@device_function(fastmath=FASTMATH)
def _select_largest(priorities: np.ndarray, count: int, is_selected: np.ndarray) -> None:
    """Set `is_selected` for the `count` highest finite `priorities` that are not yet selected, using a min-heap."""
    heap = np.full(count, -np.inf)
    heap_points = np.full(count, -1)
    for point in range(len(priorities)):
        priority = priorities[point]
        if not priority > heap[0] or is_selected[point]:
            continue
        node = 0
        while 2 * node + 1 < count:
            child = 2 * node + 1
            child += heap[min(child + 1, count - 1)] < heap[child]
            if heap[child] >= priority:
                break
            heap[node], heap_points[node] = heap[child], heap_points[child]
            node = child
        heap[node], heap_points[node] = priority, point
    for point in heap_points:
        if point >= 0:
            is_selected[point] = True


@device_function(fastmath=FASTMATH)
def select_working_set(up_gains: np.ndarray, down_gains: np.ndarray, free: np.ndarray, capacity: int) -> np.ndarray:
    """Return the `free` coefficients, if they fit in `capacity`, and the largest KKT violators in each direction."""
    if len(up_gains) <= MAX_UNDECOMPOSED_SIZE:
        return make_range(0, len(up_gains))
    is_selected = np.full(len(up_gains), False)
    violator_count = max(MIN_VIOLATOR_COUNT, len(free) // 8)
    if len(free) + 2 * violator_count > capacity:
        violator_count = DEFAULT_WORKING_SET_SIZE // 2
    else:
        for point in free:
            is_selected[point] = True
    _select_largest(up_gains, violator_count, is_selected)
    _select_largest(down_gains, violator_count, is_selected)
    working_set = np.empty(len(up_gains), np.int64)
    count = 0
    for point in range(len(up_gains)):
        working_set[count] = point
        count += is_selected[point]
    return working_set[:count]
