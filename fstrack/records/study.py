"""A study's records: what is known before its first trial, what the fits after the search add, and its result."""

from dataclasses import dataclass, field
from typing import Any

from fstrack.records.comparison import ColumnProfile
from fstrack.records.definition import StudyDefinition
from fstrack.records.notice import Notice
from fstrack.records.result import (
    Answer,
    DataSummary,
    EnsembleMember,
    FeatureEffect,
    FeatureRelevance,
    HoldoutScore,
    Interaction,
    Reliability,
)
from fstrack.records.trial import Trial
from fstrack.utils.formatting import Interface


@dataclass(frozen=True)
class StudyInfo:
    """Stored on the parent run. With the trials, it suffices for an answer."""

    data: DataSummary | None  # None for a custom objective that evaluates no pipeline
    metric: str
    greater_is_better: bool
    beta: float = 1.0
    validation: str = ""
    test_train_ratio: float = 0.0
    baseline: float | None = None
    seed: int = 0
    pick: str = "best"  # as requested; "ensemble" falls back to "best"
    tolerance: float | None = None
    threshold_rule: str | None = None
    error_costs: list[list[float]] | None = None
    is_weighted: bool = False
    inherited_optimism: float = 0.0  # in loss: that of a study which chose the first candidates on the same rows
    sampler: str = ""
    source: str = ""  # the table's file; empty for a table in memory
    include_full_feature_set: bool = True  # False if the range of k excludes it: such trials are only a reference
    custom_objective: bool = False
    command: str = ""
    notices: list[Notice] = field(default_factory=list)
    interface: Interface = "cli"  # how `notices` spell their options
    definition: StudyDefinition | None = None  # None for a custom objective, which cannot be resumed


@dataclass(frozen=True)
class RefitResult:
    """The results that need the table, not only the trials."""

    correlated_features: dict[str, dict[str, float]] = field(default_factory=dict)
    selector_trials: list[Trial] = field(default_factory=list)  # equal in all but the selector
    selector_names: list[str] = field(default_factory=list)  # all selectors in the search space
    all_features_trial: Trial | None = None  # the best selecting trial's model and hyperparameters, on all features
    interactions: list[Interaction] = field(default_factory=list)
    relevance: list[FeatureRelevance] = field(default_factory=list)
    fdr: float | None = None
    test: HoldoutScore | None = None
    nested: HoldoutScore | None = None
    threshold: float | None = None
    ensemble: Trial | None = None  # if it is the final model
    members: list[EnsembleMember] = field(default_factory=list)
    effects: list[FeatureEffect] = field(default_factory=list)
    reliability: Reliability | None = None


@dataclass(frozen=True)
class StudyLocation:
    """Where a study is stored. None leaves a field to MLflow's conventions, or generates the name."""

    tracking_uri: str | None
    experiment: str | None
    default_experiment: str
    name: str | None


@dataclass(frozen=True)
class StoredState:
    """What a store holds about the study that is being resumed."""

    format_version: int
    params: dict[str, str]  # as given to `StudyWriter.start`
    config: str  # TOML; empty if the process was killed before it was stored
    info: StudyInfo | None  # None if the process was killed before it was stored
    result_key: str | None  # `StudyResult.key` of the stored result, if the study is FINISHED


@dataclass(frozen=True)
class StudyResult:
    """Everything that a finished study stores. Run ids and the model URI are empty until it is logged."""

    info: StudyInfo
    trials: list[Trial]
    answer: Answer
    model: Any = None  # a `FinalModel`; None for a custom objective
    key: str = ""  # digest of the settings that change the result but not the trials
    registered_model_name: str | None = None
    column_profiles: list[ColumnProfile] = field(default_factory=list)
    ensemble: Trial | None = None
