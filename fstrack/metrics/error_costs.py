"""The option `error_costs` as a matrix, whose rows are the true classes and whose columns are the predicted ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fstrack.data.target import find_class_index
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.dataset import Schema

# Whether the true and the predicted class are the positive one.
OUTCOMES = {"fn": (True, False), "fp": (False, True), "tp": (True, True), "tn": (False, False)}


def parse_error_costs(value: Any, schema: Schema) -> np.ndarray:
    """Convert "fn=5,fp=1", the same as a dict, a dict of dicts by class, or a matrix. An unnamed error costs 1."""
    class_count = len(schema.classes)
    if not class_count:
        raise InputError("error_costs needs a classification target.")
    if isinstance(value, str):
        value = {name.strip(): cost for name, _, cost in (item.partition("=") for item in value.split(","))}
    costs = 1 - np.eye(class_count)
    if not isinstance(value, Mapping):
        rows = np.asarray(value, dtype=object)
        if rows.shape != costs.shape:
            raise InputError(f"A matrix of error_costs needs {class_count} rows of {class_count} numbers, by class.")
        costs.flat[:] = [_parse_cost(cost, "an entry") for cost in rows.flat]
    else:
        for name, entry in value.items():
            if not isinstance(entry, Mapping):
                costs[_find_outcome(name, schema)] = _parse_cost(entry, name)
                continue
            for predicted, cost in entry.items():
                cell = tuple(find_class_index(label, schema, "class in error_costs:") for label in (name, predicted))
                costs[cell] = _parse_cost(cost, f"{name}.{predicted}")
    excess = costs - costs.diagonal()[:, None]
    if (excess < 0).any() or not excess.any():
        raise InputError("In error_costs, errors must cost more than correct predictions.")
    return costs


def _parse_cost(value: Any, name: str) -> float:
    try:
        if 0 <= (cost := float(value)) < np.inf:
            return cost
    except TypeError, ValueError:
        pass
    raise InputError(f"In error_costs, {name} must be a non-negative number as in fn=5,fp=1; got {value!r}.")


def _find_outcome(name: Any, schema: Schema) -> tuple[int, ...]:
    if str(name).lower() not in OUTCOMES:
        raise make_unknown_name_error("outcome in error_costs:", name, OUTCOMES)
    if schema.positive is None:
        raise InputError(f"error_costs {name} needs two classes; give {len(schema.classes)} classes a matrix.")
    return tuple(schema.positive if is_positive else 1 - schema.positive for is_positive in OUTCOMES[name.lower()])
