"""The work on one fold: all that a worker thread or a cluster's worker does."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from fstrack.evaluation.custom_splits import Split
from fstrack.evaluation.decisions import Decision
from fstrack.evaluation.partial_splits import sample_rows
from fstrack.evaluation.scorer_input import Outputs, apply_custom_scorer
from fstrack.evaluation.threshold import ThresholdRule, fit_threshold
from fstrack.metrics.custom import CustomScorer
from fstrack.models import Model, Problem
from fstrack.preprocessing import PreprocessedFold, preprocess_fold
from fstrack.records.dataset import Dataset
from fstrack.records.trial import FoldResult
from fstrack.selectors import Ranking, Selector, rank_features
from fstrack.serving.estimator import decide_labels, fit_estimator

FoldKey = tuple[int | None, float]  # the fold's index, and the fraction of its training rows


class DeadlineError(Exception):
    """A fit was stopped at its deadline, so it has no result."""


class _FoldCache:
    """Preprocessed folds, each computed by one thread. It is empty after pickling."""

    def __init__(self) -> None:
        self.folds: dict[FoldKey, PreprocessedFold] = {}
        self.locks: dict[FoldKey, threading.Lock] = defaultdict(threading.Lock)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _FoldCache, ()


@dataclass(frozen=True, eq=False)
class FoldContext:
    """All that a worker needs for a study. A fold index of None means all rows, for training and for testing."""

    dataset: Dataset
    pairs: list[Split]
    block_sizes: list[list[int]]  # as in `Splits`
    problem: Problem
    max_k: int
    seed: int
    binning: str
    ranking_fraction: float = 1.0  # of a fold's training rows
    calibrate: bool = False  # convert decision values to probabilities
    decision: Decision = field(default_factory=Decision)
    scorer: CustomScorer | None = None
    sklearn_config: dict[str, Any] = field(default_factory=get_config)  # thread-local, so workers do not inherit it
    _cache: _FoldCache = field(default_factory=_FoldCache, init=False)

    def get_split(self, fold: int | None) -> Split:
        return (np.arange(len(self.dataset.y)),) * 2 if fold is None else self.pairs[fold]

    def get_preprocessed(self, fold: int | None, train_fraction: float = 1.0) -> PreprocessedFold:
        key = fold, train_fraction
        with self._cache.locks[key]:
            if key not in self._cache.folds:
                rows = sample_rows(self.dataset, self.get_split(fold)[0], train_fraction, self.seed)
                self._cache.folds[key] = preprocess_fold(self.dataset, rows, self.seed)
            return self._cache.folds[key]


@dataclass(frozen=True)
class FitOptions:
    train_fraction: float = 1.0
    thread_count: int = 1
    deadline: float = math.inf  # seconds since the epoch, at which boosting stops
    keep_fitted: bool = False  # return the estimator, even if the deadline stopped it


def rank_fold(context: FoldContext, selector: Selector, fold: int, train_fraction: float) -> Ranking:
    with config_context(**context.sklearn_config):
        preprocessed = context.get_preprocessed(fold, train_fraction)
        return rank_features(selector, preprocessed, context.max_k, context.seed, context.binning)


def fit_fold(
    context: FoldContext,
    model: Model,
    params: Mapping[str, Any],
    fold: int | None,
    features: np.ndarray,
    options: FitOptions,
) -> FoldResult:
    """Fit `model` on the training rows of `fold`, and predict its test rows at the study's threshold."""
    with config_context(**context.sklearn_config):
        dataset, preprocessed = context.dataset, context.get_preprocessed(fold, options.train_fraction)
        start_time, test = time.perf_counter(), context.get_split(fold)[1]
        build = partial(model.build_estimator, context.problem, params, context.seed)
        inputs, decision = model.get_inputs(params), context.decision
        X, y, weights = preprocessed.transform_train(features, inputs), preprocessed.y, preprocessed.weights
        inner_folds = preprocessed.inner_folds
        fitted = fit_estimator(
            build,
            X,
            y,
            context.problem.n_classes,
            inner_folds,
            sample_weight=weights,
            log_target=bool(params.get("log_target")),
            calibrate=context.calibrate,
            thread_count=options.thread_count,
            should_stop=None if options.deadline == math.inf else lambda: time.time() > options.deadline,
        )
        if fitted.was_stopped and not options.keep_fitted:
            raise DeadlineError
        rule = None if decision.is_automatic else decision.threshold
        threshold = fit_threshold(build, X, y, weights, inner_folds, rule) if isinstance(rule, ThresholdRule) else rule

        def predict_outputs(matrix: np.ndarray) -> Outputs:
            y_pred, scores = fitted.predict_outputs(matrix)
            return decide_labels(y_pred, scores, dataset.schema.positive, threshold, decision.error_costs), scores

        y_pred, scores = predict_outputs(preprocessed.transform_test(test, features, inputs))
        seconds, custom_scores = time.perf_counter() - start_time, []
        if context.scorer is not None:
            transform = partial(preprocessed.transform_block, features=features, inputs=inputs)
            for start, stop in pairwise(np.cumsum([0, *([len(test)] if fold is None else context.block_sizes[fold])])):
                outputs = y_pred[start:stop], None if scores is None else scores[start:stop]
                rows = test[start:stop]
                arguments = dataset, rows, features, transform, predict_outputs, fitted.estimator, outputs
                custom_scores.append(apply_custom_scorer(context.scorer, *arguments))
        kept = fitted if options.keep_fitted else None
        return FoldResult(
            y_pred, scores, fitted.has_probabilities, seconds, tuple(custom_scores), kept, fitted.round_count
        )
