"""One hyperparameter's range, however the user wrote it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.models import Relative
from fstrack.records.trial import to_json_value

RANGE_KEYS = ("low", "high", "log", "step")


@dataclass(frozen=True)
class ParamDistribution:
    """An Optuna distribution, and the mapping from its samples to a hyperparameter's values."""

    distribution: Any
    relative: Relative | None = None
    objects: list[Any] | None = None  # Optuna holds only JSON values, so it samples an index into these

    def to_value(self, sampled: Any, k: int) -> Any:
        if self.objects is not None:
            return self.objects[sampled]
        return self.relative.value(sampled, k) if self.relative else sampled

    def suggest_value(self, trial: optuna.Trial, name: str) -> Any:
        distribution = self.distribution
        if isinstance(distribution, CategoricalDistribution):
            return trial.suggest_categorical(name, distribution.choices)
        suggest: Any = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
        return suggest(name, distribution.low, distribution.high, step=distribution.step, log=distribution.log)

    def find_nearest(self, value: Any) -> Any:
        """Return the possible sample that is closest to `value`, or the midpoint if `value` is not a number."""
        distribution = self.distribution
        if isinstance(distribution, CategoricalDistribution):
            choices = distribution.choices
            return next((choice for choice in choices if self.to_value(choice, 1) == value), choices[0])
        low, high, step = distribution.low, distribution.high, distribution.step
        if not isinstance(value, int | float):
            value = math.sqrt(low * high) if distribution.log else (low + high) / 2
        if step:
            value = low + round((value - low) / step) * step
        return type(low)(min(max(value, low), high))

    def list_samples(self) -> Sequence[Any]:
        """Return every possible sample; for a continuous range, only its upper bound."""
        distribution = self.distribution
        if isinstance(distribution, CategoricalDistribution):
            return distribution.choices
        low, high, step = distribution.low, distribution.high, distribution.step
        if isinstance(distribution, IntDistribution):
            return range(low, high + 1, step)
        return [*(low + index * step for index in range(round((high - low) / step) if step else 0)), high]


def parse_distribution(name: str, spec: Any) -> ParamDistribution:
    """Convert `spec`, a fixed value, a list of choices, a range or an Optuna distribution."""
    if isinstance(spec, Relative):
        return ParamDistribution(parse_distribution(name, spec.range).distribution, relative=spec)
    if isinstance(spec, BaseDistribution):
        return ParamDistribution(spec)
    if isinstance(spec, dict) and spec.keys() & RANGE_KEYS:
        return ParamDistribution(_parse_range(name, spec))
    choices = list(spec) if isinstance(spec, list | range) else [spec]
    if not choices:
        raise InputError(f"{name} has an empty list of choices.")
    if all(to_json_value(choice) is choice for choice in choices):
        return ParamDistribution(CategoricalDistribution(choices))
    return ParamDistribution(CategoricalDistribution(range(len(choices))), objects=choices)


def _parse_range(name: str, spec: dict[str, Any]) -> BaseDistribution:
    for key in spec.keys() - RANGE_KEYS:
        raise make_unknown_name_error(f"key in the range of {name}:", key, RANGE_KEYS)
    is_integer = all(isinstance(spec.get(key, 1), int) for key in ("low", "high", "step"))
    try:
        return (IntDistribution if is_integer else FloatDistribution)(**spec)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The range of {name} needs numbers low <= high, above 0 if log is set; got {spec}."
        ) from error
