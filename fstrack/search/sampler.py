"""An in-memory Optuna study that samples trials for one model or for several."""

from collections.abc import Callable
from functools import partial
from typing import Any

import optuna
from optuna.samplers import BaseSampler, BruteForceSampler, GridSampler, RandomSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from fstrack.records.notice import Notice, Notify
from fstrack.search.space import SampledParams, SearchSpace

# The cost of TPE grows with its history, so a long history is cut to its best and latest trials.
MAX_HISTORY = 160
BEST_TRIALS_KEPT = 20
LATEST_TRIALS_KEPT = 80
FINITE_SAMPLERS = (GridSampler, BruteForceSampler)
CONDITIONAL_SAMPLERS = (TPESampler, RandomSampler, *FINITE_SAMPLERS)


class _StoppableStudy(optuna.Study):
    """Finite samplers call `stop` when they run out, which `optuna.Study` allows only inside `optimize`."""

    is_stopped = False

    def stop(self) -> None:
        self.is_stopped = True


class ModelSampler:
    """Samples for `models`, and keeps the history that the Optuna sampler learns from.

    Parameters
    ----------
    space : SearchSpace
    models : list of str
    make_sampler : callable
        Returns the Optuna sampler for a seed.
    notify : callable
    truncates_history : bool
        False for a user's sampler, which may rely on the full history.
    """

    def __init__(
        self,
        space: SearchSpace,
        models: list[str],
        make_sampler: Callable[[int], BaseSampler],
        notify: Notify,
        *,
        truncates_history: bool,
    ) -> None:
        self._space, self._models, self._make_sampler, self._notify = space, models, make_sampler, notify
        self._truncates_history = truncates_history
        self._distributions = {model: space.get_distributions(model) for model in models}
        self._reset_study()
        self.is_finite = isinstance(self._study.sampler, FINITE_SAMPLERS)
        # Samplers such as NSGA-II and QMC steer only the parameters that every trial has.
        self._samples_all_models = not isinstance(self._study.sampler, CONDITIONAL_SAMPLERS)

    @property
    def history(self) -> list[FrozenTrial]:
        return self._finished

    @property
    def is_exhausted(self) -> bool:
        return self._study.is_stopped

    def sample_params(
        self, seed: int, sampler: BaseSampler | None = None, fixed: SampledParams | None = None
    ) -> SampledParams:
        """Sample every parameter that is not in `fixed`. The sample is discarded unless `add_trial` follows."""
        self.discard_sample()
        if fixed:
            self._study.enqueue_trial(fixed)
        self._study.sampler = sampler or self._make_sampler(seed)
        trial = self._study.ask()
        model = self._suggest_or_default(
            "model", self._models[0], lambda: trial.suggest_categorical("model", self._models)
        )
        samples = {
            name: self._suggest_params(trial, name) for name in (self._models if self._samples_all_models else [model])
        }
        self._pending: tuple[optuna.Trial, SampledParams] | None = trial, {"model": model} | samples[model]
        return self._pending[1]

    def discard_sample(self) -> None:
        if self._pending is not None:
            self._study.tell(self._pending[0], state=TrialState.FAIL)
            self._pending = None

    def add_trial(self, number: int, sampled: SampledParams) -> None:
        """Register a trial that will run, whether it was just sampled here or chosen in another way."""
        if self._pending is None or sampled is not self._pending[1]:
            if self.is_finite or not self._space.has_k(sampled):
                return
            self.sample_params(0, fixed=sampled)
        assert self._pending is not None
        self._running[number], self._pending = (self._pending[0], sampled), None

    def tell(self, number: int, loss: float | None) -> None:
        """A trial without a `loss` is told as pruned: TPE ignores failed trials, and would keep returning to them."""
        if number not in self._running:
            return
        trial = self._running.pop(number)[0]
        self._finished.append(self._study.tell(trial, loss, TrialState.PRUNED if loss is None else TrialState.COMPLETE))
        if self._truncates_history and len(self._finished) > MAX_HISTORY:
            self._truncate_history()

    def _suggest_params(self, trial: optuna.Trial, model: str) -> SampledParams:
        defaults = self._space.get_initial_params(model) | {"k": self._space.k_high} if self.is_finite else {}
        return {
            name: self._suggest_or_default(name, defaults.get(name), partial(distribution.suggest_value, trial, name))
            for name, distribution in self._distributions[model].items()
        }

    def _suggest_or_default(self, name: str, default: Any, suggest: Callable[[], Any]) -> Any:
        """A finite sampler raises for a parameter that is not in its grid or that is continuous."""
        try:
            return suggest()
        except ValueError as error:
            if not self.is_finite:
                raise
            cause = " ".join(str(error).split())
            self._notify(Notice("unsampled_parameter", f"The sampler leaves {name} at {default!r}: {cause}"))
            return default

    def _reset_study(self) -> None:
        storage = InMemoryStorage()
        storage.create_new_study([StudyDirection.MINIMIZE], "fstrack")
        self._study = _StoppableStudy("fstrack", storage, self._make_sampler(0))
        self._running: dict[int, tuple[optuna.Trial, SampledParams]] = {}
        self._finished: list[FrozenTrial] = []
        self._pending = None

    def _truncate_history(self) -> None:
        older, latest = self._finished[:-LATEST_TRIALS_KEPT], self._finished[-LATEST_TRIALS_KEPT:]
        best = sorted((trial for trial in older if trial.values), key=lambda trial: trial.values)[:BEST_TRIALS_KEPT]
        running = self._running
        self._reset_study()
        self._finished = best + latest
        self._study.add_trials(self._finished)
        for number, (_, sampled) in running.items():
            self.add_trial(number, sampled)
