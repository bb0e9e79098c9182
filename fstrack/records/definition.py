"""What a study stores so that it can be resumed, whatever defaults a later release has."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StoredRange:
    """The resolved range of one hyperparameter."""

    distribution: str  # Optuna's JSON
    scale: Any = None  # `Relative.scale`, if the value depends on k
    is_default: bool = True  # the range of a built-in model, not overridden by the user


@dataclass(frozen=True)
class StudyDefinition:
    """The identity of a study, and the values that its unset options resolved to."""

    identity: dict[str, str]  # must match on resuming; the values are quoted in the error if it does not
    data_fingerprint: str
    folds_fingerprint: str
    resolved_defaults: dict[str, Any]  # by field of `Settings`
    ranges: dict[str, dict[str, StoredRange]]  # by model and hyperparameter
    entity_column: str | None = None  # if one was detected
    has_stale_scores: bool = False  # True if format 1 trials ignored the threshold or a scorer's positive class
