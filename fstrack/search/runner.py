"""Run one candidate over the folds, computing no ranking or fit twice."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.analysis.features import get_consensus_indices
from fstrack.analysis.leaderboard import get_loss, has_score
from fstrack.evaluation.folds import DeadlineError, FitOptions, fit_fold, rank_fold
from fstrack.evaluation.trials import build_trial, pool_predictions
from fstrack.exceptions import format_cause
from fstrack.metrics.bootstrap_632 import compute_632_errors
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR, Candidate, FoldResult, Predictions, Selection, Trial
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.search.pruning import list_checkpoints, should_prune
from fstrack.search.timing import PREDICTION_SECONDS
from fstrack.search.workers import WorkerPool
from fstrack.selectors import Ranking, Selector, average_rankings
from fstrack.serving.estimator import FittedEstimator

MAX_CACHED_FITS = 2_000
MAX_CACHED_CELLS = 20_000_000


class TrialRunner:
    """Submits folds to a `WorkerPool`. Its methods block, so each trial in flight has a thread that calls them."""

    def __init__(self, plan: Plan, pool: WorkerPool) -> None:
        self.plan, self._pool = plan, pool
        self._fold_count = len(plan.splits.pairs)
        self._lock = threading.RLock()
        self._rankings: dict[Hashable, Future[Ranking]] = {}
        self._mean_rankings: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self.fitted_models: dict[int, FittedEstimator] = {}  # by trial, if `plan.keeps_fitted_models`
        # Selectors often agree on a fold's features, and the fit is then the same.
        self._fits: OrderedDict[Hashable, Future[FoldResult]] = OrderedDict()
        fold_cells = len(plan.splits.pairs[0][1]) * (plan.space.problem.n_classes + 1)
        self._max_cached_fits = min(MAX_CACHED_FITS, MAX_CACHED_CELLS // fold_cells)

    @property
    def is_idle(self) -> bool:
        return not self._pool.has_pending

    def cancel_trials(self, token: CancellationToken) -> None:
        """Cancel `token` and the pending fits. Running fits complete, and their results are discarded."""
        with self._lock:
            token.cancel()
            self._pool.cancel_pending()

    def release_fitted_models(self, last_number: int, keep: int | None) -> None:
        """Free the fitted models of the trials up to `last_number`, except that of trial `keep`."""
        for number in [number for number in list(self.fitted_models) if number <= last_number and number != keep]:
            del self.fitted_models[number]

    def submit_rankings(
        self, selector: Selector, token: CancellationToken, fraction: float | None = None, fold_count: int | None = None
    ) -> list[Future[Ranking]]:
        fraction = fraction or self.plan.context.ranking_fraction
        return [
            self._submit_once(
                self._rankings, (selector.name, fold, fraction), token, rank_fold, selector, fold, fraction
            )
            for fold in range(fold_count or self._fold_count)
        ]

    def run_trial(
        self, number: int, candidate: Candidate, token: CancellationToken, reference_trial: Trial | None = None
    ) -> Trial:
        """Cross-validate `candidate`. It is pruned once its first folds show that it cannot beat `reference_trial`."""
        start_time = time.time()
        try:
            trial = self._evaluate_candidate(number, candidate, token, reference_trial)
        except CancelledError, MemoryError:
            raise
        except DeadlineError:
            raise CancelledError from None
        except Exception as error:
            trial = Trial(number, candidate, "failed", cause=format_cause(error))
        return replace(trial, start_time=start_time, end_time=time.time())

    def compute_selection(self, candidate: Candidate, token: CancellationToken) -> Selection:
        ranker = self.plan.space.get_ranker(candidate.selector)
        # Outside successive halving, a trial on a sample exists to finish quickly, so it also ranks on that sample.
        fraction = self.plan.context.ranking_fraction if self.plan.is_large else candidate.train_fraction
        rankings = [future.result() for future in self.submit_rankings(ranker, token, fraction)]
        if (key := (ranker.name, fraction)) not in self._mean_rankings:
            self._mean_rankings[key] = average_rankings(rankings)
        if candidate.selector == NO_SELECTOR:
            return Selection(*self._mean_rankings[key], (np.arange(candidate.k),) * self._fold_count)
        if candidate.selector == REFERENCE_SELECTOR:
            features = np.array(self.plan.space.reference_features)
            return Selection(*self._mean_rankings[key], (features,) * self._fold_count)
        if (constraints := self.plan.space.constraints) is None:
            return Selection(*self._mean_rankings[key], tuple(item.get_top_features(candidate.k) for item in rankings))
        orders = [
            constraints.select_features(item.order, candidate.k, **candidate.selector_params) for item in rankings
        ]
        selection = Selection(*self._mean_rankings[key], tuple(map(np.sort, orders)))
        consensus = get_consensus_indices(selection, int(np.count_nonzero(selection.frequency)))
        return replace(selection, final_features=constraints.select_features(consensus, candidate.k))

    def _evaluate_candidate(
        self, number: int, candidate: Candidate, token: CancellationToken, reference_trial: Trial | None
    ) -> Trial:
        plan = self.plan
        selection = self.compute_selection(candidate, token)
        tasks = list(enumerate(selection.fold_features))
        results: list[FoldResult] = []
        is_prunable = not plan.is_large and candidate.selector not in (NO_SELECTOR, REFERENCE_SELECTOR)
        if reference_trial and plan.settings.prune and is_prunable:
            for stop in list_checkpoints(self._fold_count):
                results += self._fit_folds(candidate, tasks[len(results) : stop], token)
                fold_scores = plan.scorer.score(self._pool_results(results)).fold_scores
                if should_prune(plan.scorer.metric.to_loss(fold_scores - reference_trial.fold_scores[:stop])):
                    cause = (
                        f"Pruned after {stop} of {self._fold_count} folds: worse than trial {reference_trial.number}."
                    )
                    return Trial(number, candidate, "pruned", fold_scores=fold_scores, cause=cause)
        results += self._fit_folds(candidate, tasks[len(results) :], token)
        seconds = sum(result.seconds for result in results)
        trial = build_trial(number, candidate, self._pool_results(results), selection, plan.scorer, seconds)
        trial = self._check_features(trial, selection)
        if candidate.params.get("early_stopping_rounds") and results[0].round_count:
            round_count = sum(result.round_count or 0 for result in results) / len(results)
            trial = replace(trial, metrics=trial.metrics | {"boosting_rounds": round_count})
        if fitted := results[0].fitted:
            self.fitted_models[number] = fitted
            if fitted.was_stopped:
                return self._describe_stopped_trial(trial, fitted.round_count, reference_trial)
        if plan.settings.cv != "bootstrap" or trial.predictions is None:
            return trial
        [refit] = self._fit_folds(candidate, [(None, np.sort(get_consensus_indices(selection, candidate.k)))], token)
        errors = compute_632_errors(trial.predictions, plan.dataset.y, refit.y_pred, plan.dataset.sample_weight)
        return replace(trial, metrics=trial.metrics | errors)

    def _pool_results(self, results: list[FoldResult]) -> Predictions:
        decision, predictions = self.plan.context.decision, pool_predictions(results, self.plan.splits.validation_index)
        return decision.relabel_predictions(predictions) if decision.is_automatic else predictions

    def _check_features(self, trial: Trial, selection: Selection) -> Trial:
        """Add the cost of the features. The user's own list can break the constraints, and then cannot be picked."""
        space, is_reference = self.plan.space, trial.pipeline.selector == REFERENCE_SELECTOR
        if space.constraints is None and not is_reference:
            return trial
        features = get_consensus_indices(selection, trial.pipeline.k)
        is_feasible = space.constraints is None or space.constraints.is_satisfied(features)
        if is_reference:
            is_in_range = self.plan.settings.k is None or space.k_low <= len(features) <= space.k_high
            is_feasible &= is_in_range and set(self.plan.dataset.required_features) <= set(space.reference_features)
        if space.constraints is None or not space.has_costs:
            return replace(trial, is_feasible=is_feasible)
        metrics = trial.metrics | {"feature_cost": space.constraints.compute_cost(features)}
        return replace(trial, metrics=metrics, is_feasible=is_feasible)

    def _describe_stopped_trial(self, trial: Trial, round_count: int | None, reference_trial: Trial | None) -> Trial:
        """A fit that the deadline stopped counts only if it beats `reference_trial`, which it would outrank."""
        metric = self.plan.scorer.metric
        candidate = replace(trial.pipeline, params=trial.pipeline.params | {"n_estimators": round_count})
        if has_score(trial, metric) and not (
            reference_trial and get_loss(trial, metric) > get_loss(reference_trial, metric)
        ):
            return replace(trial, candidate=candidate)
        return Trial(trial.number, candidate, "pruned", cause=f"Stopped by the timeout after {round_count} rounds.")

    def _fit_folds(
        self, candidate: Candidate, tasks: Iterable[tuple[int | None, np.ndarray]], token: CancellationToken
    ) -> list[FoldResult]:
        """Fit `candidate` for each fold and its features in `tasks`."""
        model, params, model_key = self.plan.space.models[candidate.model], candidate.params, candidate.key[2:]
        options = self._get_fit_options(candidate, token)
        cache = {} if options.keep_fitted else self._fits
        with self._lock:
            futures = [
                self._submit_once(
                    cache,
                    (model_key, fold, features.tobytes()),
                    token,
                    fit_fold,
                    model,
                    params,
                    fold,
                    features,
                    options,
                )
                for fold, features in tasks
            ]
            while len(self._fits) > self._max_cached_fits:
                self._fits.popitem(last=False)
        return [future.result() for future in futures]

    def _get_fit_options(self, candidate: Candidate, token: CancellationToken) -> FitOptions:
        plan, fraction = self.plan, candidate.train_fraction
        keep_fitted = plan.keeps_fitted_models and fraction > plan.train_fractions[0]
        deadline = time.time() + token.deadline - time.monotonic() - (PREDICTION_SECONDS if keep_fitted else 0)
        return FitOptions(fraction, plan.get_thread_count(fraction), deadline, keep_fitted)

    def _submit_once(
        self,
        cache: dict[Hashable, Any],
        key: Hashable,
        token: CancellationToken,
        function: Callable[..., Any],
        *arguments: Any,
    ) -> Any:
        with self._lock:
            if key not in cache or _has_no_result(cache[key]):
                if token.is_cancelled:
                    raise CancelledError
                cache[key] = self._pool.submit(function, *arguments)
            return cache[key]


def _has_no_result(future: Future[Any]) -> bool:
    return future.cancelled() or (future.done() and isinstance(future.exception(), DeadlineError))
