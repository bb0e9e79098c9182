"""The comparison of two studies. `fstrack compare --json` prints it, so field names are public."""

from dataclasses import dataclass, field
from typing import Literal

from fstrack.records.result import IntervalEstimate


@dataclass(frozen=True)
class ColumnProfile:
    """The distribution of a column, which a study stores for later comparisons."""

    name: str
    kind: str
    row_count: int
    missing_rate: float
    quantiles: list[float]  # evenly spaced; empty for text
    frequencies: dict[str, float]  # of the most common categories among the values


@dataclass(frozen=True)
class ColumnShift:
    feature: str
    distance: float  # from 0 to 1: Kolmogorov-Smirnov for numbers, total variation for text, or in the missing rate
    change: str  # such as "median 3.1 to 4.7"


@dataclass(frozen=True)
class StudyScore:
    name: str
    study: str  # the parent run's id
    model: str
    metric: str
    score: IntervalEstimate | None


@dataclass(frozen=True)
class StudyComparison:
    """Study `b` against study `a`. docs/comparing.md explains the fields."""

    a: StudyScore
    b: StudyScore
    method: Literal["folds", "data", "side_by_side"]
    metric: str
    difference: float | None  # b minus a
    low: float | None
    high: float | None
    better: str | None  # a study's name, if the interval excludes 0
    rows: int | None = None  # that both were scored on
    features_added: list[str] = field(default_factory=list)
    features_removed: list[str] = field(default_factory=list)
    shifts: list[ColumnShift] = field(default_factory=list)  # largest first
    verdict: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Promotion:
    """The outcome of `fstrack promote`."""

    promoted: bool
    reason: str
    model: str  # the registered model's name
    alias: str
    version: str | None  # that has the alias now
    previous_version: str | None
    comparison: StudyComparison | None = None
