"""Thread-based parallelism. The kernels release the GIL."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor


def split_range(length: int, slice_count: int) -> list[slice]:
    """Split `range(length)` into at most `slice_count` non-empty slices of nearly equal size."""
    slice_count = min(slice_count, length)
    return [slice(length * i // slice_count, length * (i + 1) // slice_count) for i in range(slice_count)]


def map_in_threads[Result](
    function: Callable[[slice], Result], slices: list[slice], thread_count: int
) -> Iterator[Result]:
    """Yield the result of `function` for each of `slices`, in order."""
    if thread_count == 1 or len(slices) <= 1:
        yield from map(function, slices)
    else:
        with ThreadPoolExecutor(thread_count) as pool:
            yield from pool.map(function, slices)
