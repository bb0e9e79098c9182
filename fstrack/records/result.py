"""The result of a study. `--json` prints it and the parent run stores it, so field names are public."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fstrack.records.dataset import Dataset, Task
from fstrack.records.trial import NO_SELECTOR


@dataclass(frozen=True)
class DataSummary:
    """The shape and target of a dataset."""

    rows: int
    features: list[str]
    task: Task
    classes: dict[str, int]  # row counts, in the order of the class indices; empty for regression
    target: str
    positive: str | None = None


def summarize_dataset(dataset: Dataset) -> DataSummary:
    schema = dataset.schema
    names = [str(label) for label in schema.classes]
    sizes = np.bincount(dataset.y, minlength=len(names)).tolist() if names else []
    positive = None if schema.positive is None else names[schema.positive]
    return DataSummary(
        len(dataset.y), schema.features, schema.task, dict(zip(names, sizes, strict=True)), schema.target, positive
    )


@dataclass(frozen=True)
class TrialCounts:
    complete: int
    failed: int
    pruned: int


@dataclass(frozen=True)
class TrialSummary:
    """A trial as a table row. Without a pipeline, `selector` and `model` are empty and `k` is 0."""

    trial: int
    run_id: str
    selector: str
    k: int
    model: str
    params: dict[str, Any]
    value: float  # of the study's metric
    se: float | None  # standard error
    cost: float | None = field(default=None, kw_only=True)  # of its features, if they have costs


@dataclass(frozen=True)
class SelectedTrial(TrialSummary):
    """A trial that can become the final model."""

    features: list[str]  # the folds' consensus, best first
    metrics: dict[str, float]


@dataclass(frozen=True)
class ReferenceResult(SelectedTrial):
    """The best trial on the user's own list of features, against the search's, with both corrected for tuning."""

    difference: float | None = None  # the search's expected score minus the list's
    low: float | None = None
    high: float | None = None
    better: str | None = None  # "search" or "reference", if the interval excludes 0


@dataclass(frozen=True)
class EnsembleMember:
    model: str
    params: dict[str, Any]
    weight: float


@dataclass(frozen=True)
class EnsembleResult:
    """A weighted average of models on the best trial's features."""

    run_id: str
    members: list[EnsembleMember]  # by descending weight
    metrics: dict[str, float]  # out of fold, with weights that were fitted without the scored rows


@dataclass(frozen=True)
class FeatureEffect:
    """How the final model uses a feature."""

    feature: str
    importance: float | None  # the increase in Brier score or MSE on held-out rows when it is permuted
    kind: str  # "number", "date" or "text"
    values: list[float] | list[str]
    curves: dict[str, list[float]]  # the mean output at each value, by class or under the target's name


@dataclass(frozen=True)
class Reliability:
    """Out-of-fold probabilities in bins: of the positive class or, with more classes, of the most probable one."""

    predicted: list[float]
    observed: list[float]
    rows: list[int]
    brier: float
    is_calibrated: bool  # whether the model's own probabilities were corrected


@dataclass(frozen=True)
class IntervalEstimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class RankingScore(IntervalEstimate):
    """How well the best trial ranks the rows, corrected for the search. Its interval has 98% coverage."""

    metric: str  # "roc_auc" or "spearman"
    chance: float  # the value for a random ranking


@dataclass(frozen=True)
class Comparison:
    """`better` against `worse` on the same folds. If `gain` is 0 they are tied, and their order is arbitrary."""

    better: str
    worse: str
    setting: str  # the settings that both share, such as "k=7 svm"
    gain: float  # in the study's metric; never negative
    p_value: float | None  # corrected resampled t-test, Holm-adjusted among selectors

    @property
    def clear(self) -> bool:
        return self.gain > 0 and self.p_value is not None and self.p_value < 0.05


@dataclass(frozen=True)
class SelectionGain(Comparison):
    """The best trial that selects against the best on all features. The added fields are None in format 1."""

    selection_won: bool | None = None
    same_params: bool | None = None  # both have the same model and hyperparameters


@dataclass(frozen=True)
class FeatureSummary:
    name: str
    chosen: bool  # the picked trial uses it
    share: float  # fraction of the folds in which the picked trial selected it
    ranks: dict[str, float]  # mean rank over the folds, by selector
    stand_ins: dict[str, float] = field(default_factory=dict)  # unselected correlated features, with |correlation|


@dataclass(frozen=True)
class FeatureRelevance:
    """The evidence that a feature is related to the target."""

    feature: str
    q_value: float  # the lowest false discovery rate at which it is relevant
    relevant: bool


@dataclass(frozen=True)
class Interaction:
    """Features that an iterative forest uses together to predict `target`."""

    features: list[str]
    signs: list[str]  # "+" for high values, "-" for low
    target: str
    stability: float
    precision: float


@dataclass(frozen=True)
class CurveDominance:
    """The dominance of a top trial's curves: those of the positive class, or the mean over more than two classes."""

    trial: int
    roc_encloses: list[int]  # the other top trials whose curve is nowhere above this one's, and somewhere below
    pr_encloses: list[int]


@dataclass(frozen=True)
class HoldoutScore:
    """A score on rows that were held out from the search."""

    value: float
    low: float | None
    high: float | None
    rows: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Answer:
    """The result of a study. docs/results.md explains the fields."""

    study: str  # the parent run's id
    name: str
    experiment_id: str
    data: DataSummary
    metric: str
    greater_is_better: bool
    validation: str  # such as "stratified 10-fold"
    trials: TrialCounts
    best: SelectedTrial
    simplest: SelectedTrial  # fewest or cheapest features within one standard error, or `tolerance`, of the best
    pick: str  # the final model: "ensemble", "best", "simplest" or a trial's number
    expected: IntervalEstimate | None  # on new rows, corrected for the search
    baseline: float | None  # the best score of `baseline_name`
    signal: bool | None  # True: `expected` beats `baseline`; False: it does not, and `ranking` is at chance
    leaderboard: list[TrialSummary]  # the ten best
    tied: list[int]  # other trials within one standard error of the best, best first
    best_by_k: list[TrialSummary]  # by ascending k
    selector_by_model: list[TrialSummary]  # the best trial of each pair
    selection_gain: SelectionGain | None
    comparisons: list[Comparison]  # selectors, pair by pair
    features: list[FeatureSummary]  # the selected ones, then those that a fold selected or a selector ranks high
    stability: IntervalEstimate | None  # Nogueira's, over the training folds of the picked trial
    curves: list[CurveDominance]
    importance: dict[str, float]  # of selector, k, model and the best model's hyperparameters
    ranking: RankingScore | None = None  # computed only if the interval of `expected` reaches `baseline`
    uncompared_selectors: list[str] = field(default_factory=list)  # absent from `comparisons`
    interactions: list[Interaction] = field(default_factory=list)
    relevance: list[FeatureRelevance] = field(default_factory=list)  # most significant first; empty if not tested
    fdr: float | None = None  # the false discovery rate of `relevance`
    test: HoldoutScore | None = None
    nested: HoldoutScore | None = None
    threshold: float | None = None  # the decision threshold on the positive class's probability
    threshold_rule: str | None = None  # how it was chosen
    tolerance: float | None = None
    chosen: SelectedTrial | None = None  # the trial that `pick` names by its number
    ensemble: EnsembleResult | None = None  # set if it is the final model
    reference: ReferenceResult | None = None
    cost_front: list[TrialSummary] = field(default_factory=list)  # no trial is both cheaper and better; cheapest first
    effects: list[FeatureEffect] = field(default_factory=list)  # most important first
    reliability: Reliability | None = None
    methods: str = ""  # a paragraph for a paper
    verdict: list[str] = field(default_factory=list)  # sentences, headline first
    model_uri: str | None = None
    snippet: str = ""  # Python that uses the model
    command: str = ""  # repeats the study
    stopped: str | None = None  # "timeout", "interrupted", "exhausted" or "unfinished"
    notices: list[str] = field(default_factory=list)
    notice_codes: list[str] = field(default_factory=list)  # parallel to `notices`; empty in format 1

    @property
    def picked(self) -> SelectedTrial:
        """The trial that is the final model, or whose features the ensemble uses."""
        return self.chosen or (self.simplest if self.pick == "simplest" else self.best)

    @property
    def baseline_name(self) -> str:
        """No constant prediction has a required level, such as a specificity of 0.9."""
        return "random predictions" if "=" in (self.threshold_rule or "") else "a constant prediction"

    @property
    def final_model_name(self) -> str:
        return "ensemble" if self.ensemble else self.picked.model

    @property
    def final_metrics(self) -> dict[str, float]:
        return (self.ensemble or self.picked).metrics

    @property
    def relevant_features(self) -> list[str]:
        return [entry.feature for entry in self.relevance if entry.relevant]


def pivot_selector_by_model(answer: Answer) -> tuple[list[str], dict[str, list[TrialSummary | None]]]:
    """Return the model names and, by selector, the best trial with each model (None if no such trial finished)."""
    summaries = {(summary.selector, summary.model): summary for summary in answer.selector_by_model}
    selectors = sorted({selector for selector, _ in summaries}, key=lambda name: (name == NO_SELECTOR, name))
    models = sorted({model for _, model in summaries})
    return models, {selector: [summaries.get((selector, model)) for model in models] for selector in selectors}
