"""Every option of a study, defined once.

The command line, the config file, `Settings` and the parameters of `FeatureSearchCV` all derive from these fields.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from fstrack.utils.formatting import PYTHON_OPTION_NAMES, format_flag

DEFAULT_TRIAL_COUNT = 100
DEFAULT_FOLD_COUNT = 10
DEFAULT_FORWARD_FOLD_COUNT = 5  # with more folds the forecast horizon is too short to show the drift
DEFAULT_BOOTSTRAP_ROUNDS = 25
DEFAULT_FDR = 0.1
CV_SCHEMES = ("kfold", "holdout", "loo", "bootstrap", "timeseries")
THRESHOLD_RULES = ("roc", "bep", "metric", "none")
THRESHOLD_LEVELS = ("specificity", "recall", "precision")
PICK_RULES = ("ensemble", "best", "simplest")


@dataclass(frozen=True)
class Option:
    """The metadata of one field."""

    name: str  # on the command line and in the config file
    parameter: str  # in Python
    default: Any
    kind: type  # on the command line; a list is comma-separated or repeated
    metavar: str
    help: str
    default_help: str = ""  # what a default of None resolves to
    python_help: str = ""  # the objects that Python also accepts
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None  # inclusive for int, exclusive for float
    has_flag: bool = True

    @property
    def flag(self) -> str:
        return format_flag(self.name)

    @property
    def negated_flag(self) -> str:
        return format_flag(f"no_{self.name}")

    @property
    def description(self) -> str:
        default = self.default_help or ("" if self.default is None or self.kind is bool else str(self.default))
        return self.help + (f" Default: {default}." if default else "")


def _define_option(kind: type, metavar: str, help: str, default_help: str = "", **metadata: Any) -> Any:
    default, kw_only = metadata.pop("default", None), metadata.pop("kw_only", True)
    metadata |= {"kind": kind, "metavar": metavar, "help": help, "default_help": default_help}
    return field(default=default, kw_only=kw_only, metadata=metadata)


def list_options(*groups: type) -> list[Option]:
    """Return the options that the dataclasses in `groups` define."""
    names = {parameter: name for name, parameter in PYTHON_OPTION_NAMES.items()}
    return [
        Option(names.get(item.name, item.name), item.name, item.default, **item.metadata)
        for group in groups
        for item in fields(group)
    ]


@dataclass(eq=False, repr=False)
class FileOptions:
    """How a file is parsed."""

    sep: str | None = _define_option(str, "TEXT", "Column separator.", "detected")
    encoding: str | None = _define_option(str, "NAME", "Text encoding.", "detected")
    sheet: str | None = _define_option(str, "NAME", "Excel sheet, by name or 0-based index.")
    header: bool | None = _define_option(bool, "", "Whether the first row names the columns.", "detected")
    decimal: str | None = _define_option(str, ".|,", "Decimal mark.", "detected")
    date_order: str | None = _define_option(str, "dmy|mdy", "How to read a date such as 01/02/2024.", "detected")


@dataclass(eq=False, repr=False)
class MissingValueOptions:
    """Which values are missing."""

    na: Any = _define_option(list, "TEXT", "Further values that mean missing, such as -200.")


@dataclass(eq=False, repr=False)
class TargetOptions:
    """Which column is the target. In Python this is the argument `y`."""

    target: str | None = _define_option(str, "COL", "Column to predict, by name or 0-based index.", "the last")


@dataclass(eq=False, repr=False)
class ColumnOptions:
    """The role and the type of the other columns."""

    task: Any = _define_option(
        str, "NAME", "classification or regression.", "from the target", choices=("classification", "regression")
    )
    positive: Any = _define_option(str, "LABEL", "The positive one of two classes.", "the rarer")
    drop: Any = _define_option(list, "COLS", "Columns that are never features.")
    keep: Any = _define_option(list, "COLS", "Columns that every trial uses.")
    groups: str | None = _define_option(
        str, "COL", "Rows with the same value in this column stay in one fold; or none, or duplicates.", "detected"
    )
    weights: str | None = _define_option(str, "COL", "Column of row weights.")
    case_sensitive: bool | None = _define_option(bool, "", "Keep categories that differ only by case apart.")


@dataclass(eq=False, repr=False)
class RankingOptions:
    """How features are ranked."""

    selectors: Any = _define_option(
        list,
        "A,B",
        "Feature selectors.",
        "a set suited to the table",
        python_help="functions score(X, y) and scikit-learn selectors",
    )
    binning: str = _define_option(
        str,
        "RULE",
        "How information filters discretize numbers: quantile or width.",
        default="quantile",
        choices=("quantile", "width"),
    )
    fdr: float = _define_option(
        float, "Q", "False discovery rate among the features called relevant.", default=DEFAULT_FDR, bounds=(0, 1)
    )
    random_state: Any = _define_option(int, "N", "Seed of the folds and the search.", default=0, bounds=(0, 2**31 - 1))


@dataclass(eq=False, repr=False)
class SearchOptions:
    """The search space, the sampler and the budget."""

    n_trials: int | None = _define_option(
        int,
        "N",
        "Total number of trials.",
        f"{DEFAULT_TRIAL_COUNT}, or unlimited with a timeout",
        bounds=(1, 1_000_000),
        kw_only=False,
    )
    timeout: float | None = _define_option(
        float, "SECONDS", "End the search after this many seconds.", bounds=(0, math.inf)
    )
    models: Any = _define_option(
        list,
        "A,B",
        "Model families.",
        "a set suited to the table",
        python_help="estimators, (estimator, space) pairs and fstrack.Model objects",
    )
    k: Any = _define_option(
        str, "K|LOW:HIGH", "Number of features to keep, or its range.", "any", python_help="a pair (low, high)"
    )
    features: Any = _define_option(list, "A,B,C", "Your own list of features, to tune and to compare with the search.")
    feature_groups: Any = _define_option(
        dict, "", 'Columns that come only together, as in {"panel": ["ldl", "hdl"]}.', has_flag=False
    )
    feature_costs: Any = _define_option(
        dict, "", 'The cost of each column or group, as in {"panel": 25, "mri": 400}.', has_flag=False
    )
    max_cost: float | None = _define_option(float, "C", "Budget for the cost of the features.", bounds=(0, math.inf))
    warm_start: str | None = _define_option(str, "STUDY", "Try the best candidates of this study first.")
    space: Any = _define_option(
        dict,
        "",
        'Hyperparameter ranges by model, as in {"svm": {"C": {"low": 0.1, "high": 10.0, "log": True}}}.',
        has_flag=False,
    )
    sampler: Any = _define_option(
        str, "NAME", "tpe or random.", default="tpe", choices=("tpe", "random"), python_help="an Optuna sampler"
    )
    sweep: bool = _define_option(
        bool, "", "Try every selector, k and model at default hyperparameters.", default=False, has_flag=False
    )
    prune: bool = _define_option(bool, "", "Stop a trial once paired folds show that it cannot win.", default=False)


@dataclass(eq=False, repr=False)
class ValidationOptions:
    """How trials are scored."""

    cv: Any = _define_option(
        str,
        "SCHEME",
        "kfold, holdout, loo, bootstrap or timeseries.",
        "kfold, or timeseries if the target drifts with a date column",
        choices=CV_SCHEMES,
        python_help="a number of folds, a scikit-learn splitter or a list of splits",
    )
    time_column: str | None = _define_option(
        str, "COL", "Validate forward in the order of this column; or none.", "detected"
    )
    folds: int | None = _define_option(
        int,
        "N",
        "Number of folds or bootstrap rounds.",
        f"{DEFAULT_FOLD_COUNT} folds, {DEFAULT_FORWARD_FOLD_COUNT} along a time column, "
        f"{DEFAULT_BOOTSTRAP_ROUNDS} rounds",
        bounds=(2, 10_000),
    )
    repeats: int | None = _define_option(int, "N", "Repeat the splitting with other shuffles.", "1", bounds=(1, 1_000))
    metric: Any = _define_option(
        str,
        "NAME",
        "The metric to optimize.",
        "error; f1 if one class has 80% of the rows; mse",
        python_help="a scikit-learn scorer",
    )
    beta: float = _define_option(float, "B", "Weight of recall in fbeta.", default=1.0, bounds=(0, math.inf))
    threshold: str | float | None = _define_option(
        str,
        "RULE",
        "Cut-off for two classes: a probability, metric, roc, bep, specificity=S, recall=R, precision=P or none.",
        "metric for costs, or for f1 on imbalanced classes; otherwise none, the model's own",
    )
    error_costs: Any = _define_option(
        str, "fn=C,fp=C", "Cost of each kind of error; its mean becomes the metric.", python_help="a dict or a matrix"
    )
    test_size: float | None = _define_option(
        float, "FRACTION", "Hold this fraction of the rows out of the search, as a test set.", bounds=(0, 1)
    )
    nested: int | None = _define_option(int, "N", "Also repeat the search inside N outer folds.", bounds=(2, 100))
    pick: Any = _define_option(
        str, "WHICH", "The final model: ensemble, best, simplest or a trial's number.", "ensemble, where it is better"
    )
    tolerance: float | None = _define_option(
        float, "F", "Pick the simplest trial within this relative loss of the best.", "one standard error"
    )


@dataclass(eq=False, repr=False)
class ExecutionOptions:
    """Where folds are fitted."""

    n_jobs: int | None = _define_option(
        int, "N", "Threads that fit folds; -1 is all cores, -2 all but one.", "all cores", bounds=(1, 1_024)
    )
    in_flight: int = _define_option(
        int, "N", "Trials that run at once; raise it for a cluster.", default=4, bounds=(1, 1_024)
    )
    scheduler: Any = _define_option(str, "ADDRESS", "Fit on this Dask cluster.", python_help="a Dask client")


@dataclass(eq=False, repr=False)
class StoreOptions:
    """Which MLflow store is used."""

    tracking_uri: Any = _define_option(str, "URI", "The MLflow tracking store.", "MLflow's, ./mlflow.db")


@dataclass(eq=False, repr=False)
class TrackingOptions(StoreOptions):
    """Where in the store the study goes."""

    experiment: str | None = _define_option(str, "NAME", "The MLflow experiment.", "the file's stem, or fstrack")
    name: str | None = _define_option(str, "NAME", "The study's name; the same name resumes it.", "generated")
    register: str | None = _define_option(str, "NAME", "Register the model in MLflow under this name.")


@dataclass(eq=False, repr=False)
class OutputOptions:
    """Overrides for the checks on predictions, output files and registration."""

    force: bool = _define_option(
        bool,
        "",
        "Predict on rows unlike the training rows, replace an unrelated output file, register a model without signal.",
        default=False,
    )


@dataclass(eq=False, repr=False)
class EstimatorOptions(
    OutputOptions,
    TrackingOptions,
    ExecutionOptions,
    MissingValueOptions,
    ColumnOptions,
    ValidationOptions,
    RankingOptions,
    SearchOptions,
):
    """The options that apply to a table in memory. Dataclass fields are ordered from the last base to the first."""


@dataclass(eq=False, repr=False)
class StudyOptions(FileOptions, EstimatorOptions, TargetOptions):
    """All options."""
