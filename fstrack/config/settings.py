"""The options of a study, normalized and validated."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fstrack.config.options import (
    DEFAULT_TRIAL_COUNT,
    PICK_RULES,
    THRESHOLD_LEVELS,
    THRESHOLD_RULES,
    Option,
    StudyOptions,
    list_options,
)
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.dataset import ColumnRoles, ReadOptions

OPTIONS = list_options(StudyOptions)


@dataclass(eq=False, repr=False)
class Settings(StudyOptions):
    """Options in one form each, whichever interface they came from. None is resolved from the table later.

    `k` is a pair, `selectors`, `models`, `features`, `drop`, `keep` and `na` are tuples, and an integer `cv` has become
    `folds`.
    """

    def __post_init__(self) -> None:
        self._normalize_values()
        for option in OPTIONS:
            _validate_option(option, getattr(self, option.parameter))
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < math.inf):
            raise InputError(f"tolerance must be a non-negative fraction such as 0.05, got {self.tolerance!r}.")
        for name in ("selectors", "models", "name", "experiment", "register", "warm_start"):
            if getattr(self, name) in ((), ""):
                raise InputError(f"{name} is empty; pass a value or omit it.")

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Build settings from `values`, which are keyed by the options' command-line names."""
        parameters = {option.name: option.parameter for option in OPTIONS}
        return cls(**{parameters[name]: value for name, value in values.items()})

    @property
    def max_trials(self) -> float:
        return self.n_trials or (math.inf if self.timeout or self.sweep else DEFAULT_TRIAL_COUNT)

    @property
    def pick_rule(self) -> str:
        return self.pick or ("ensemble" if self.tolerance is None else "simplest")

    @property
    def has_custom_cv(self) -> bool:
        return not isinstance(self.cv, str | None)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self._get_values_for(ReadOptions))

    @property
    def column_roles(self) -> ColumnRoles:
        # Custom splits are used as they are, so no groups are detected for them.
        defaults: dict[str, Any] = {"groups": "none"} if self.has_custom_cv else {}
        return ColumnRoles(**defaults | self._get_values_for(ColumnRoles))

    def _get_values_for(self, record_type: Any) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name, None) for item in fields(record_type)}
        return {name: value for name, value in values.items() if value is not None}

    def _normalize_values(self) -> None:
        self.k = _parse_k(self.k)
        self.space = self.space or {}
        self.selectors, self.models = _parse_components(self.selectors), _parse_components(self.models)
        self.drop, self.keep, self.na = (_to_strings(value) for value in (self.drop, self.keep, self.na))
        if isinstance(self.cv, Integral):
            if self.folds not in (None, self.cv):
                raise InputError(f"cv={self.cv} and folds={self.folds} both set the number of folds; pass one of them.")
            self.cv, self.folds = None, int(self.cv)
        elif isinstance(self.cv, Iterator):
            self.cv = list(self.cv)
        self.features = _to_strings(self.features)
        self.threshold, self.pick = _parse_threshold(self.threshold), _parse_pick(self.pick)
        if isinstance(self.n_jobs, Integral) and self.n_jobs < 0:
            from joblib import effective_n_jobs

            self.n_jobs = effective_n_jobs(self.n_jobs)
        if isinstance(self.random_state, np.random.RandomState):
            self.random_state = int(self.random_state.randint(2**31 - 1))
        elif self.random_state is None:
            self.random_state = 0


def parse_threshold_rule(text: str) -> tuple[str, float | None]:
    """Return the name and the required level of a rule such as "roc" or "recall=0.9"."""
    name, _, level = (part.strip() for part in text.lower().partition("="))
    name = "recall" if name == "sensitivity" else name
    if name in THRESHOLD_RULES and not level:
        return name, None
    with suppress(ValueError):
        if name in THRESHOLD_LEVELS and 0 < float(level) <= 1:
            return name, float(level)
    raise InputError(
        f"threshold must be a probability between 0 and 1, one of {', '.join(THRESHOLD_RULES)}, or a required "
        f"specificity, recall or precision such as recall=0.9; got {text!r}."
    )


def _parse_threshold(value: Any) -> str | float | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError):
        if 0 < float(value) < 1:
            return float(value)
    name, level = parse_threshold_rule(str(value))
    return name if level is None else f"{name}={level}"


def _parse_pick(value: Any) -> str | None:
    """Return a rule, or the number of a trial given as 7 or as "t07"."""
    if value is None:
        return None
    if (number := str(value).lower().removeprefix("t")).isdecimal():
        return str(int(number))
    if str(value).lower() not in PICK_RULES:
        raise make_unknown_name_error("pick", value, [*PICK_RULES, "a trial's number"])
    return str(value).lower()


def _validate_option(option: Option, value: Any) -> None:
    if value is None and option.default is None:
        return
    is_python_object = option.python_help and not isinstance(value, str)
    if option.choices and not is_python_object and value not in option.choices:
        raise make_unknown_name_error(option.name, value, option.choices)
    if option.bounds is None:
        return
    low, high = option.bounds
    if option.kind is int and not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{option.name} must be an integer from {low} to {high:,}, got {value!r}.")
    if option.kind is float and not (isinstance(value, Real) and low < float(value) < high):
        limits = f"above {low}" + (f" and below {high}" if high < math.inf else "")
        raise InputError(f"{option.name} must be a number {limits}, got {value!r}.")


def _parse_k(value: Any) -> tuple[int, int] | None:
    """Return the smallest and largest k from 5, "5", "2:20" or (2, 20)."""
    if value is None:
        return None
    bounds = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    texts = [str(bound).strip() for bound in bounds]
    if len(texts) in (1, 2) and all(map(str.isdecimal, texts)) and 1 <= int(texts[0]) <= int(texts[-1]):
        return int(texts[0]), int(texts[-1])
    raise InputError(f"k must be a number of features such as 5, or a range such as 2:20, got {value!r}.")


def _parse_components(value: Any) -> tuple[Any, ...] | None:
    """Return the selectors or models in "a,b", in a list of names and objects, or in a single object."""
    if value is None:
        return None
    components: list[Any] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        components += filter(None, map(str.strip, item.split(","))) if isinstance(item, str) else [item]
    return tuple(components)


def _to_strings(value: Any) -> tuple[str, ...]:
    return () if value is None else tuple(map(str, np.atleast_1d(np.asarray(value, dtype=object))))
