"""The parameters of an estimator that depend on the study: its seeds and its class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fstrack.exceptions import InputError, make_unknown_name_error


def resolve_nested_params(estimator: Any, seed: int, classes: tuple) -> None:
    """Set each `random_state=None` to `seed` and encode each `class_weight`, in `estimator` and its components."""
    components = [estimator]
    # `get_params` inspects signatures, which is slow relative to a small fit.
    if any(_is_component(value) or isinstance(value, list | tuple) for value in vars(estimator).values()):
        components += filter(_is_component, estimator.get_params().values())
    for component in {id(component): component for component in components}.values():
        if type(component).__name__ == "FrozenEstimator":  # delegates attribute access to a fitted estimator
            continue
        if getattr(component, "random_state", 0) is None:
            component.random_state = seed
        if isinstance(getattr(component, "class_weight", None), Mapping):
            component.class_weight = encode_class_weight(component.class_weight, classes)


def encode_class_weight(class_weight: Any, classes: tuple) -> Any:
    """Convert a `class_weight` keyed by label to a weight for every class index. Other values are unchanged.

    A key can also be the text of a label, as in a TOML file.
    """
    if not isinstance(class_weight, Mapping) or not classes:
        return class_weight
    texts = [str(label) for label in classes]
    indices: dict[Any, int] = {key: index for keys in (texts, classes) for index, key in enumerate(keys)}
    indices |= {str(label).lower(): index for index, label in enumerate(classes) if isinstance(label, bool)}
    weights = dict.fromkeys(range(len(classes)), 1.0)
    for label, weight in class_weight.items():
        if label not in indices:
            raise make_unknown_name_error("class in class_weight", label, texts)
        weights[indices[label]] = weight
    return weights


def compute_row_weights(
    class_weight: Any, classes: np.ndarray, indices: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray | None:
    """Return the weight of each row, whose class is `classes[indices]`, or None if the rows are not weighted."""
    if class_weight is None:
        return sample_weight
    if isinstance(class_weight, Mapping):
        class_weights = np.array([class_weight.get(label, 1.0) for label in classes.tolist()], float)
    elif class_weight == "balanced":
        totals = np.bincount(indices, sample_weight)
        class_weights = totals.sum() / (len(classes) * totals)
    else:
        raise InputError(f'class_weight must be None, "balanced" or a dict; got {class_weight!r}.')
    return class_weights[indices] * (1 if sample_weight is None else sample_weight)


def _is_component(value: Any) -> bool:
    """Return True for an estimator or a cross-validation splitter."""
    return (hasattr(value, "get_params") or hasattr(value, "get_n_splits")) and not isinstance(value, type)
