"""One trial: its candidate and its results."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

State = Literal["complete", "failed", "pruned"]

NO_SELECTOR = "none"
REFERENCE_SELECTOR = "reference"  # of the trials on the user's own list of features
ENSEMBLE_NUMBER = -2  # the ensemble is recorded as a trial, but is not one of the search
CURVE_GRID = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Candidate:
    """The pipeline that a trial evaluates."""

    selector: str = ""
    k: int = 0
    model: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    sampled_params: dict[str, Any] = field(default_factory=dict)  # the sampler's values, from which a study resumes
    selector_params: dict[str, Any] = field(default_factory=dict)
    train_fraction: float = 1.0  # of each fold's training rows

    @property
    def key(self) -> tuple[str, int, str, str, float]:
        selector = f"{self.selector} {self.selector_params}"
        return selector, self.k, self.model, repr(sorted(self.params.items())), self.train_fraction

    @property
    def subset_key(self) -> tuple[str, int, float]:
        """Equal for candidates that fit the same rows and features."""
        return *self.key[:2], self.train_fraction

    @property
    def label(self) -> str:
        sample = f" on {100 * self.train_fraction:.2g}%" if self.train_fraction < 1 else ""
        return f"{self.selector} k={self.k} {self.model}{sample}" if self.model else ""


@dataclass(frozen=True, eq=False)
class ValidationIndex:
    """The test rows of all folds, one fold after another. All trials of a study share it."""

    row: np.ndarray  # index among the source's data rows
    fold: np.ndarray
    repeat: np.ndarray  # no row is in two folds of one repeat
    group: np.ndarray  # 0, 1, ...: what the bootstrap draws, which is the row, its group or its block of time
    y_true: np.ndarray  # class indices or values
    n_classes: int = 0  # 0 for regression
    positive: int | None = None
    weights: np.ndarray | None = None

    def select_rows(self, rows: np.ndarray | slice) -> ValidationIndex:
        arrays: dict[str, Any] = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value[rows] for name, value in arrays.items()})

    @property
    def fold_count(self) -> int:
        return int(self.fold[-1]) + 1


@dataclass(frozen=True, eq=False)
class FoldResult:
    y_pred: np.ndarray
    scores: np.ndarray | None
    has_probabilities: bool
    seconds: float
    custom_scores: tuple[float, ...] = ()  # by block of test rows, if the metric is a scikit-learn scorer
    fitted: Any = None  # the `FittedEstimator`, if it was requested
    round_count: int | None = None  # of boosting


@dataclass(frozen=True, eq=False)
class Predictions:
    validation_index: ValidationIndex
    y_pred: np.ndarray
    scores: np.ndarray | None = None  # one column per class
    has_probabilities: bool = False  # otherwise `scores` are decision values, comparable only within a fold
    custom_scores: np.ndarray | None = None  # `FoldResult.custom_scores` of all folds

    @property
    def has_decision_values(self) -> bool:
        return self.scores is not None and not self.has_probabilities


@dataclass(frozen=True, eq=False)
class Selection:
    """How a trial's selector ranked and selected each feature, over the folds."""

    mean_rank: np.ndarray  # 1 is best
    mean_score: np.ndarray  # NaN where the selector gave none
    fold_features: tuple[np.ndarray, ...]  # the features that each fold selected
    encoded_names: tuple[str, ...] = ()  # in a user's pipeline: the columns derived from each feature
    final_features: np.ndarray | None = None  # best first, where groups or a budget constrain the consensus

    @property
    def frequency(self) -> np.ndarray:
        counts = np.bincount(np.concatenate(self.fold_features), minlength=len(self.mean_rank))
        return counts / len(self.fold_features)


@dataclass(frozen=True, eq=False)
class ClassResults:
    """A classifier's one-vs-rest results, one row per class. An undefined value is NaN."""

    confusion: np.ndarray  # true × predicted, summed over repeats
    precision: np.ndarray
    recall: np.ndarray
    specificity: np.ndarray
    f1: np.ndarray
    roc_auc: np.ndarray
    pr_auc: np.ndarray
    bep: np.ndarray
    threshold: np.ndarray  # the score whose ROC point is nearest the top-left corner
    threshold_fpr: np.ndarray
    threshold_tpr: np.ndarray
    roc: np.ndarray  # true-positive rate at each false-positive rate of CURVE_GRID
    pr: np.ndarray  # precision at each recall of CURVE_GRID

    def aggregate_classes(self, values: np.ndarray, positive: int | None) -> np.ndarray:
        """Return the row of `values` for `positive` or, with more than two classes, the mean of the defined rows."""
        if positive is not None:
            return values[positive]
        return np.ma.filled(np.ma.masked_invalid(values).mean(axis=0), np.nan)


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    candidate: Candidate | None  # None for a custom objective that evaluates no pipeline
    state: State
    metrics: dict[str, float] = field(default_factory=dict)  # an undefined metric is absent
    fold_scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # the study's metric; NaN where undefined
    predictions: Predictions | None = None
    selection: Selection | None = None
    classes: ClassResults | None = None
    cause: str = ""  # why it failed or was pruned
    user_attrs: dict[str, Any] = field(default_factory=dict)  # set on the Optuna trial by a custom objective
    objective_params: dict[str, Any] = field(default_factory=dict)  # suggested by a custom objective
    is_feasible: bool = True  # False if it violates a constraint: of a custom objective, or on the features
    start_time: float | None = None  # seconds since the epoch
    end_time: float | None = None
    run_id: str = ""

    @property
    def pipeline(self) -> Candidate:
        """The candidate, where it must exist: in every trial of the built-in search."""
        assert self.candidate is not None
        return self.candidate

    @property
    def feature_count(self) -> int:
        """Below the candidate's `k` if groups of features or a budget leave no subset of that size."""
        if self.selection and self.selection.final_features is not None:
            return len(self.selection.final_features)
        return self.candidate.k if self.candidate else 0

    @property
    def label(self) -> str:
        return replace(self.candidate, k=self.feature_count).label if self.candidate else ""

    @property
    def name(self) -> str:
        return self.label if self.number == ENSEMBLE_NUMBER else format_trial_name(self.number, self.label)


def format_trial_name(number: int, label: str = "") -> str:
    """Return the name of a trial's run, such as "t07 cmim k=9 svm"."""
    return f"t{number:02d} {label}".strip()


def to_json_value(value: Any) -> Any:
    """Return a parameter's `value` as a JSON scalar; any other object becomes its `repr`."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float | str | None) else repr(value)
