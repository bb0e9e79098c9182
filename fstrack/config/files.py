"""Option values as a TOML config and as a command line, and back."""

import shlex
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from fstrack.config.options import Option
from fstrack.config.settings import OPTIONS
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.utils.formatting import format_list
from fstrack.utils.redaction import redact_secrets

DATA_OPTION = Option("data", "data", None, str, "", "The table.")
LOCATION_OPTIONS = ("name", "tracking_uri", "scheduler", "register", "force")  # omitted from what repeats a study
PYTHON_OBJECTS_KEY = "python_objects"
NONE_TEXT = "None"  # TOML has no null, and hyperparameters such as max_depth need one
TYPE_NAMES = {
    str: "text",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def read_config(path: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the option values of the config file at `path`, updated with `overrides`."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Config file {path} cannot be read: {error}.") from error
    if missing := [name for name in document.pop(PYTHON_OBJECTS_KEY, []) if name not in overrides]:
        raise InputError(
            f"The study in {path} had Python objects for {format_list(missing)}, which a config cannot hold; "
            f"pass other values for them, or remove {PYTHON_OBJECTS_KEY} from the file to use the defaults."
        )
    options = {option.name: option for option in [*OPTIONS, DATA_OPTION]}
    values = {}
    for key, value in document.items():
        option = options.get(key.replace("-", "_"))
        if option is None:
            raise make_unknown_name_error(f"setting in {path}:", key, options)
        values[option.name] = _coerce_value(option, value, path)
    return values | dict(overrides)


def format_config(values: Mapping[str, Any]) -> str:
    """Return the TOML that repeats a study with `values`. Python objects are listed under `PYTHON_OBJECTS_KEY`."""
    document, object_names = {}, []
    for name, value in values.items():
        if name not in LOCATION_OPTIONS:
            try:
                document[name] = _map_leaves(value, _to_toml_value)
            except TypeError:
                object_names.append(name)
    return tomli_w.dumps(document | ({PYTHON_OBJECTS_KEY: object_names} if object_names else {}))


def format_command(command: str, values: Mapping[str, Any], config_path: str | None) -> str:
    words = ["fstrack", command, values["data"]]
    for option in OPTIONS:
        value = values.get(option.name)
        if value is None or not option.has_flag:
            continue
        if option.kind is bool:
            words.append(option.flag if value else option.negated_flag)
        else:
            items = value if option.kind is list else [value]
            words += [word for item in items for word in (option.flag, str(item))]
    return redact_secrets(shlex.join(words + (["--config", config_path] if config_path else [])))


def _coerce_value(option: Option, value: Any, path: str) -> Any:
    if option.name == "k" and isinstance(value, list):
        return value
    if option.name == "error_costs" and isinstance(value, list | dict):
        return value
    if option.name == "cv" and type(value) is int:
        return value
    if option.kind is list and not isinstance(value, dict):
        return [str(item) for item in (value if isinstance(value, list) else [value])]
    if option.kind is str and not isinstance(value, list | dict):
        return str(value)
    if option.kind is dict and isinstance(value, dict):
        return _map_leaves(value, lambda leaf: None if leaf == NONE_TEXT else leaf)
    if type(value) is option.kind or (option.kind is float and type(value) is int):
        return value
    raise InputError(f"In {path}, {option.name} must be {TYPE_NAMES[option.kind]}, got {value!r}.")


def _map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("TOML keys are strings.")
        return {key: _map_leaves(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_map_leaves(item, function) for item in value]
    return function(value)


def _to_toml_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(f"TOML cannot hold a {type(value).__name__}.")
    return NONE_TEXT if value is None else value
