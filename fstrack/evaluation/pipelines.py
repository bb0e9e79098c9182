"""Cross-validate a user's scikit-learn pipeline, and read the ranking from its selector."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fstrack.data import encode_target
from fstrack.evaluation.custom_splits import Split, select_source_rows
from fstrack.metrics.custom import CustomScorer
from fstrack.metrics.statistics import compute_defined_mean
from fstrack.records.dataset import Dataset
from fstrack.records.trial import NO_SELECTOR, FoldResult, Selection
from fstrack.selectors.custom import read_ranking
from fstrack.serving.estimator import expand_class_scores, has_only_decision_values, predict_raw


@dataclass(frozen=True, eq=False)
class PipelineRanking:
    """The columns that reached a fold's selector, best first. The selected ones come before the rest."""

    names: list[str]
    scores: np.ndarray
    selected_count: int


def get_component_names(pipeline: Any) -> tuple[str, str]:
    """Return the names of the selector and of the model in `pipeline`."""
    steps = _flatten_steps(pipeline)
    selector = next((step for step in reversed(steps) if hasattr(step, "get_support")), None)
    return NO_SELECTOR if selector is None else type(selector).__name__, type(steps[-1]).__name__


def fit_pipeline(
    pipeline: Any, dataset: Dataset, split: Split, features: list[str], scorer: CustomScorer | None
) -> tuple[FoldResult, PipelineRanking]:
    """Fit a clone of `pipeline` on one fold of `dataset.source`, the user's rows and labels."""
    start_time, schema = time.perf_counter(), dataset.schema
    train, test = (select_source_rows(dataset, rows) for rows in split)
    fitted = clone(pipeline).fit(train.X, train.y)
    y_pred, scores = predict_raw(fitted, test.X, bool(schema.classes))
    has_decision_values = has_only_decision_values(fitted)
    if scores is not None:
        y_pred, classes = (encode_target(labels, schema).astype(np.int64) for labels in (y_pred, fitted.classes_))
        scores = expand_class_scores(scores, classes, len(schema.classes), has_decision_values)
    seconds = time.perf_counter() - start_time
    custom_scores = (scorer(fitted, test.X, test.y),) if scorer else ()
    return FoldResult(y_pred, scores, not has_decision_values, seconds, custom_scores), _read_ranking(fitted, features)


def build_selection(rankings: list[PipelineRanking], columns: set[str], feature_indices: dict[str, int]) -> Selection:
    """Combine the folds' `rankings`. A feature ranks as its best encoded column does.

    `feature_indices` numbers the features of all trials so far; new features are added to it.
    """
    names = dict.fromkeys(name for ranking in rankings for name in ranking.names)
    sources = {name: _find_source_column(name, columns) for name in names}
    encoded_names: dict[int, list[str]] = {}
    for name, source in sources.items():
        encoded_names.setdefault(feature_indices.setdefault(source, len(feature_indices)), []).append(name)
    ranks, scores = np.full((2, len(rankings), len(feature_indices)), np.nan)
    fold_features = []
    for fold, ranking in enumerate(rankings):
        features = np.array([feature_indices[sources[name]] for name in ranking.names], dtype=np.int64)
        best = np.sort(np.unique(features, return_index=True)[1])
        ranks[fold, features[best]], scores[fold, features[best]] = np.arange(len(best)) + 1, ranking.scores[best]
        fold_features.append(np.unique(features[: ranking.selected_count]))
    is_encoded = any(name != source for name, source in sources.items())
    encodings = tuple("; ".join(encoded_names.get(i, [])) for i in range(len(feature_indices))) if is_encoded else ()
    mean_rank, mean_score = compute_defined_mean(ranks, axis=0), compute_defined_mean(scores, axis=0)
    return Selection(mean_rank, mean_score, tuple(fold_features), encodings)


def _flatten_steps(pipeline: Any) -> list[Any]:
    if not isinstance(pipeline, Pipeline):
        return [pipeline]
    return [inner for _, step in pipeline.steps if step not in (None, "passthrough") for inner in _flatten_steps(step)]


def _read_ranking(fitted: Any, features: list[str]) -> PipelineRanking:
    steps, names = _flatten_steps(fitted), np.asarray(features, dtype=object)
    selector_index = max((index for index, step in enumerate(steps) if hasattr(step, "get_support")), default=None)
    if selector_index is None:
        return PipelineRanking(features, np.full(len(features), np.nan), len(features))
    for step in steps[:selector_index]:
        if hasattr(step, "get_feature_names_out"):
            names = step.get_feature_names_out(names if len(names) == getattr(step, "n_features_in_", 0) else None)
    selector = steps[selector_index]
    support = selector.get_support()
    if len(names) != len(support):  # a step without get_feature_names_out changed the columns
        names = np.array([f"column {index}" for index in range(len(support))])
    ranking = read_ranking(selector)
    order = ranking.order
    return PipelineRanking([str(name) for name in names[order]], ranking.scores[order], int(support.sum()))


def _find_source_column(name: str, columns: set[str]) -> str:
    """Return the column in `columns` behind a `name` such as `onehot__city_Paris`, or `name` if there is none."""
    parts = name.split("__")
    for suffix in ("__".join(parts[start:]).removeprefix("missingindicator_") for start in range(len(parts))):
        words = suffix.split("_")
        for stem in ("_".join(words[:stop]) for stop in range(len(words), 0, -1)):
            if stem in columns:
                return stem
    return name
