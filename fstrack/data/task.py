"""Infer whether a numeric target holds class labels or regression values."""

import re

import numpy as np

from fstrack.data.limits import LIMITS
from fstrack.records.dataset import Task

MAX_SMALL_CLASS_COUNT = 20
MIN_MEAN_CLASS_SIZE = 20
MIN_CLASS_SIZE = 5  # a measurement has thin tails, however many rows there are
MIN_GRID_SIZE = 5
MAX_CODE_GRID_SIZE = 10  # up to this many evenly spaced values can be codes, such as 10, 20, 30
MIN_GRID_DENSITY = 0.8
_MEASUREMENT_NAME = re.compile(
    r"(?<![a-z])(age|price|cost|amount|salary|income|weight|height|duration|days|years|count)$", re.I
)


def infer_task(name: str, values: np.ndarray) -> Task:
    """Return the task for the numeric target `name`. NaN in `values` is ignored."""
    numbers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if (numbers % 1).any() or len(numbers) > LIMITS["classes"] or _is_rounded_measurement(name, numbers):
        return "regression"
    has_few_values = len(numbers) <= min(MAX_SMALL_CLASS_COUNT, max(2, 0.75 * counts.sum()))
    has_large_classes = counts.mean() >= MIN_MEAN_CLASS_SIZE and counts.min() >= MIN_CLASS_SIZE
    return "classification" if has_few_values or has_large_classes else "regression"


def _is_rounded_measurement(name: str, numbers: np.ndarray) -> bool:
    """Return True if the sorted distinct integers `numbers` lie on a grid that class codes would not use."""
    if len(numbers) < MIN_GRID_SIZE or np.abs(numbers).max() >= 2**53:
        return False
    step = int(np.gcd.reduce(np.diff(numbers).astype(np.int64)))
    is_large = len(numbers) > MAX_CODE_GRID_SIZE
    has_measurement_name = bool(_MEASUREMENT_NAME.search(name))
    if step >= 5:  # prices rounded to 500; codes are spaced by 10 or 100
        return is_large or has_measurement_name or (step > 10 and step != 100)
    if numbers[0] in (0, 1) and step == 1:  # class codes count from here
        return has_measurement_name and len(numbers) > MAX_SMALL_CLASS_COUNT
    is_dense = (len(numbers) - 1) * step >= MIN_GRID_DENSITY * (numbers[-1] - numbers[0])
    # A small offset is a set of codes whose first classes are absent.
    is_offset = not -1 <= numbers[0] < MAX_CODE_GRID_SIZE or step > 1
    return has_measurement_name or (is_large and is_dense and is_offset)
