"""Successive halving: which trials explore on a small sample, and which promote a candidate to a larger one.

A rung is one sample size. A small table has a single rung, of all training rows, so every trial explores.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Literal

from fstrack.analysis.leaderboard import get_sort_key, has_score, is_eligible
from fstrack.records.notice import Notify
from fstrack.records.trial import REFERENCE_SELECTOR, Candidate, Trial
from fstrack.search.plan import MIN_SAMPLE_ROWS, Plan
from fstrack.search.promotion import Promotion, find_promotion
from fstrack.search.proposer import Proposer
from fstrack.search.timing import PREDICTION_SECONDS, estimate_fit_seconds

WAIT: Literal["wait"] = "wait"  # the next candidate depends on trials in flight

# A bracket ends with a trial on all rows. Its end does not depend on the budget, so a longer study repeats a shorter.
BRACKET_ENDS = (20, 40, 60, 100)
PROMOTED_FRACTION = 0.17  # of a bracket's trials, on the second rung
PROMOTION_DECAY = 0.4  # from each rung to the next
MAX_PROMOTIONS_IN_FLIGHT = 2
# With a timeout, these fractions of the time pass before the second rung and before the last one may start.
FIRST_PROMOTION_TIME = 0.18
LAST_PROMOTION_TIME = 0.42
MAX_FIRST_TRIAL_TIME = 0.3  # of the timeout, as estimated; beyond it a trial on a sample comes first
REFERENCE_TRIAL_INTERVAL = 3
TEST_ROW_WEIGHT = 0.3  # the cost of predicting a row, relative to training on it


class Scheduler:
    """Passes exploring trials to a `Proposer`, and promotes the best candidates of each rung to the next."""

    def __init__(self, plan: Plan, stored_candidates: Iterable[Candidate], notify: Notify) -> None:
        self._plan, self._fractions, self._metric = plan, plan.train_fractions, plan.scorer.metric
        stored_candidates = list(stored_candidates)
        self._proposer = Proposer(plan, stored_candidates, notify)
        self._reference_proposer: Proposer | None = None
        if plan.space.reference_features:
            sampler = plan.settings.sampler if isinstance(plan.settings.sampler, str) else "tpe"
            settings, space = replace(plan.settings, sampler=sampler), plan.space.restrict_to_reference()
            reference_plan = replace(plan, settings=settings, space=space, warm_params=())
            self._reference_proposer = Proposer(reference_plan, stored_candidates, notify)
        self._scored: dict[float, list[Trial]] = {fraction: [] for fraction in self._fractions}
        self._promoted: list[Candidate] = []
        self._running: dict[int, float] = {}  # the train fraction of each trial in flight
        self._start_time = time.monotonic()
        self._is_proposer_exhausted = False
        self.best_trial: Trial | None = None

    def ask(self, number: int, stored: Candidate | None, deadline: float) -> Candidate | Literal["wait"] | None:
        """Return the candidate of trial `number`, `WAIT`, or None if none is left before `deadline`."""
        if stored is None and number == 0 and (fallback := self._propose_fallback()):
            stored = fallback
        fraction = stored.train_fraction if stored else self._choose_fraction(number, deadline)
        if self._must_wait(fraction):
            return WAIT
        candidate = stored
        if fraction == self._fractions[0]:
            candidate = self._propose_candidate(number, stored)
            if candidate is None and not self._is_proposer_exhausted and len(self._fractions) > 1:
                self._is_proposer_exhausted = True
                return WAIT if self._running else self.ask(number, None, deadline)
        elif candidate := stored or (promotion.candidate if (promotion := self._find_promotion(fraction)) else None):
            self._promoted.append(candidate)
        if candidate is not None:
            self._running[number] = candidate.train_fraction
        return candidate

    def tell(self, trial: Trial) -> None:
        fraction = self._running.pop(trial.number)
        if fraction == self._fractions[0]:
            self._get_proposer(trial.pipeline).tell(trial)
        if not has_score(trial, self._metric):
            return
        self._scored.setdefault(fraction, []).append(trial)
        if is_eligible(trial, self._plan.info):
            self.best_trial = min(self.best_trial or trial, trial, key=lambda item: get_sort_key(item, self._metric))

    def estimate_progress(self, number: int) -> float:
        """Return the fraction of the budget's work that is done once trial `number` has finished."""
        max_trials = self._plan.settings.max_trials
        if len(self._fractions) == 1 or max_trials == math.inf:
            return (number + 1) / max_trials
        return self._cumulative_work[min(number, int(max_trials) - 1)] / self._cumulative_work[-1]

    @cached_property
    def _cumulative_work(self) -> list[float]:
        """In rows: each trial fits its sample and predicts the test rows."""
        plan = self._plan
        test_work = TEST_ROW_WEIGHT * len(plan.splits.pairs[0][1])
        fractions = (
            self._fractions[self._get_scheduled_rung(number)] for number in range(int(plan.settings.max_trials))
        )
        return list(accumulate(fraction * plan.space.problem.rows + test_work for fraction in fractions))

    def _get_proposer(self, candidate: Candidate) -> Proposer:
        return (self._reference_proposer if candidate.selector == REFERENCE_SELECTOR else None) or self._proposer

    def _propose_candidate(self, number: int, stored: Candidate | None) -> Candidate | None:
        """The user's own list gets about as many trials as the search spends on tuning its best subset."""
        if stored is not None:
            return self._get_proposer(stored).ask(number, stored)
        proposers = [self._proposer, *filter(None, [self._reference_proposer])]
        if number % REFERENCE_TRIAL_INTERVAL == 1:
            proposers.reverse()
        return next(filter(None, (proposer.ask(number) for proposer in proposers)), None)

    def _must_wait(self, fraction: float) -> bool:
        """A promotion needs every result of the rung below, and a lone large fit needs every core."""
        if any(running != fraction for running in self._running.values()):
            return True
        limit = 1 if self._plan.is_lone_fit(fraction) else MAX_PROMOTIONS_IN_FLIGHT
        return fraction != self._fractions[0] and len(self._running) >= limit

    def _choose_fraction(self, number: int, deadline: float) -> float:
        """Return the highest rung that is due, has a candidate to promote, and can finish before `deadline`."""
        top = len(self._fractions) - 1
        due_rung = top if self._is_proposer_exhausted else self._get_scheduled_rung(number)
        if due_rung and any(fraction != self._fractions[due_rung] for fraction in self._running.values()):
            return self._fractions[due_rung]  # the caller waits for them first
        for rung in range(due_rung, 0, -1):
            if self._find_promotion(self._fractions[rung]) is None:
                break
            if self._can_promote(self._fractions[rung], deadline):
                return self._fractions[rung]
        for rung in range(self._get_elapsed_rung(deadline), 0, -1):
            fraction, below = self._fractions[rung], self._scored[self._fractions[rung - 1]]
            promoted_count = sum(candidate.train_fraction == fraction for candidate in self._promoted)
            if 2 * promoted_count < len(below) and self._can_promote(fraction, deadline):
                return fraction
        return self._fractions[0]

    def _get_scheduled_rung(self, number: int) -> int:
        """Return the rung of trial `number` in its bracket, which explores first and ends on the last rung."""
        max_trials, top = self._plan.settings.max_trials, len(self._fractions) - 1
        if top == 0 or max_trials == math.inf:
            return 0
        start, end = _find_bracket(number)
        return _list_bracket_rungs(int(min(end, max_trials)) - start, top)[number - start]

    def _get_elapsed_rung(self, deadline: float) -> int:
        top = len(self._fractions) - 1
        elapsed = (time.monotonic() - self._start_time) / max(deadline - self._start_time, 1e-9)
        if elapsed >= LAST_PROMOTION_TIME:
            return top
        if top < 2 or elapsed < FIRST_PROMOTION_TIME:
            return 0
        return 1 + int((top - 1) * (elapsed - FIRST_PROMOTION_TIME) / (LAST_PROMOTION_TIME - FIRST_PROMOTION_TIME))

    def _can_promote(self, fraction: float, deadline: float) -> bool:
        if (promotion := self._find_promotion(fraction)) is None:
            return False
        round_count = math.ceil(len(self._plan.splits.pairs) / self._plan.worker_count)
        seconds = round_count * estimate_fit_seconds(self._plan, promotion.source, fraction) + PREDICTION_SECONDS
        return time.monotonic() + seconds <= deadline

    def _find_promotion(self, fraction: float) -> Promotion | None:
        lower = [self._scored[item] for item in self._fractions if item < fraction and self._scored[item]]
        trials = [trial for trial in lower[-1] if is_eligible(trial, self._plan.info)] if lower else []
        return find_promotion(self._plan, trials, fraction, self._promoted)

    def _propose_fallback(self) -> Candidate | None:
        """If the timeout may pass before a trial on all rows ends, return the cheapest model on a small sample."""
        plan, space, timeout = self._plan, self._plan.space, self._plan.settings.timeout
        fraction = MIN_SAMPLE_ROWS / space.problem.rows
        if timeout is None or len(self._fractions) > 1 or fraction > 0.2:
            return None
        sampled = space.get_initial_params(next(iter(space.models)))
        seconds = len(plan.splits.pairs) * space.estimate_cost(space.make_candidate(sampled))
        if seconds <= MAX_FIRST_TRIAL_TIME * timeout:
            return None
        return space.make_candidate(sampled | {"train_fraction": fraction})


def _find_bracket(number: int) -> tuple[int, int]:
    """Return the first trial number of the bracket of trial `number`, and that of the next bracket."""
    if number >= (size := BRACKET_ENDS[-1]):
        return number - number % size, number - number % size + size
    return next((start, end) for start, end in pairwise((0, *BRACKET_ENDS)) if number < end)


@cache
def _list_bracket_rungs(size: int, top_rung: int) -> list[int]:
    quotas = [max(1, round(size * PROMOTED_FRACTION * PROMOTION_DECAY**index)) for index in range(top_rung)]
    promotions = [index + 1 for index, quota in enumerate(quotas) for _ in range(quota)][-max(1, size // 2) :]
    return [0] * (size - len(promotions)) + promotions
