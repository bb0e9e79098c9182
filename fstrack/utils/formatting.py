"""Numbers, lists and option names as text, for the terminal and the report."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Literal

Interface = Literal["cli", "python"]

MAX_LIST_ITEMS = 14
PYTHON_OPTION_NAMES = {"trials": "n_trials", "jobs": "n_jobs", "seed": "random_state"}


def format_number(value: float | None, decimals: int = 4) -> str:
    """Format `value` with `decimals` decimals, or fewer if it is large. An undefined value is a dash."""
    if value is None or not math.isfinite(value):
        return "–"
    magnitude = abs(value)
    if magnitude >= 1e9 or 0 < magnitude < 1e-3:
        return f"{value:.3g}"
    integer_digits = len(str(int(magnitude)))
    return f"{value:,.{max(0, decimals + 1 - integer_digits)}f}"


def format_day(days: float) -> str:
    """Format a number of `days` since 1970 as a date."""
    return (date(1970, 1, 1) + timedelta(days)).isoformat()


def format_params(params: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
    )


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def format_list(items: Iterable[object], max_items: int = MAX_LIST_ITEMS) -> str:
    """Join the first `max_items` of `items` with commas, and count the rest."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:max_items]) + (f" and {len(texts) - max_items:,} more" if len(texts) > max_items else "")


def format_flag(option_name: str) -> str:
    return f"--{option_name.replace('_', '-')}"


def append_option_hint(message: str, option: str | None, interface: Interface) -> str:
    """End `message` with `option` ("name" or "name=value") in parentheses, spelled for `interface`."""
    if option is None:
        return message
    name, _, value = option.partition("=")
    if interface == "cli":
        hint = f"{format_flag(name)} {value}".strip()
    else:
        name = PYTHON_OPTION_NAMES.get(name, name)
        hint = f"{name}={value!r}" if value else f"parameter {name}"
    return f"{message.removesuffix('.')} ({hint})."
