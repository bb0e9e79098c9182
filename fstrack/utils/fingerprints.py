"""Digests of arrays and of users' Python objects that are stable between processes."""

import dis
import hashlib
import inspect
import re
import sysconfig
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

MAX_DEPTH = 12
MAX_LABEL_LENGTH = 200
LIBRARY_DIRECTORIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))
SETTING_TYPES = (
    bool,
    int,
    float,
    str,
    tuple,
    list,
    dict,
    set,
    frozenset,
    np.ndarray,
    np.generic,
    FunctionType,
    partial,
)
# A container that a function with one of these instructions or methods captures is a log or a cache, not a setting.
MUTATIONS = frozenset({"STORE_SUBSCR", "append", "extend", "setdefault", "update"})
MUTATIONS_BY_TYPE = {list: MUTATIONS, dict: MUTATIONS, set: MUTATIONS | {"add"}}


def compute_fingerprint(*parts: Any, length: int = 12) -> str:
    """Return a digest of `parts`. An iterator counts as its items, so that a large array can be given in blocks."""
    digest = hashlib.sha256()
    for part in chain.from_iterable(part if isinstance(part, Iterator) else [part] for part in parts):
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()[:length]


def describe_object(value: Any) -> str:
    """Return a short representation of `value`, followed by a fingerprint of its parameters and code."""
    label = re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))[:MAX_LABEL_LENGTH]
    return f"{label} with fingerprint {compute_fingerprint(_extract_state(value, MAX_DEPTH))}"


def _extract_state(value: Any, depth: int) -> Any:
    """Return what determines the behavior of `value`, as nested built-in values with no memory addresses."""
    extract = partial(_extract_state, depth=depth - 1)
    if isinstance(value, bool | int | float | str | bytes | None):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return extract(value.tolist()) if value.dtype == object or not value.ndim else compute_fingerprint(value)
    if hasattr(value, "to_numpy") and not isinstance(value, type):
        return extract(value.to_numpy())
    if isinstance(value, type | ModuleType):
        return value.__name__
    if depth <= 0:
        return type(value).__name__
    if isinstance(value, list | tuple):
        return [extract(item) for item in value]
    if isinstance(value, set | frozenset):  # the order of iteration differs between processes
        return sorted(repr(extract(item)) for item in value)
    if isinstance(value, dict):
        return sorted(((repr(extract(key)), extract(item)) for key, item in value.items()), key=lambda pair: pair[0])
    if isinstance(value, partial):
        return extract([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return extract([value.__func__, value.__self__])
    if isinstance(value, FunctionType):
        return _extract_function_state(value, depth)
    if isinstance(value, CodeType):
        return extract([value.co_code, value.co_consts, value.co_names])
    if hasattr(value, "get_params"):
        # Only parameters that were changed count, so that a library can add one without invalidating stored studies.
        defaults = {name: item.default for name, item in inspect.signature(type(value)).parameters.items()}
        params = value.get_params(deep=False)
        changed = {name: item for name, item in params.items() if repr(item) != repr(defaults.get(name))}
        return [type(value).__name__, extract(changed), extract(_get_user_methods(value))]
    attributes = getattr(value, "__dict__", None)
    return [getattr(value, "__name__", type(value).__name__), extract(attributes), extract(_get_user_methods(value))]


def _get_user_methods(value: Any) -> dict[str, CodeType]:
    methods = (item for base in type(value).__mro__ for item in vars(base).values() if isinstance(item, FunctionType))
    return {method.__qualname__: method.__code__ for method in methods if not _is_library_code(method)}


def _is_library_code(function: FunctionType) -> bool:
    """A library's code changes with each release, and its behavior does not."""
    return function.__code__.co_filename.startswith(LIBRARY_DIRECTORIES)


def _extract_function_state(function: FunctionType, depth: int) -> Any:
    if _is_library_code(function):
        return function.__name__
    variables = inspect.getclosurevars(function)
    captured = {**variables.nonlocals, **variables.globals}
    operations = {*function.__code__.co_names, *(item.opname for item in dis.get_instructions(function))}
    excluded_types = tuple(kind for kind, mutations in MUTATIONS_BY_TYPE.items() if mutations & operations)
    settings = {
        name: value
        for name, value in captured.items()
        if (isinstance(value, SETTING_TYPES) or hasattr(value, "get_params") or hasattr(value, "to_numpy"))
        and not isinstance(value, excluded_types)
    }
    state = [function.__code__, function.__defaults__, function.__kwdefaults__, settings]
    return _extract_state(state, depth - 1)
