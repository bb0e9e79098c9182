"""How a running study reports to its interface."""

from fstrack.records.notice import Notice
from fstrack.records.trial import Trial


class Callback:
    """Receives a study's events. This base class ignores them."""

    def on_notice(self, notice: Notice) -> None: ...

    def on_start(self, name: str, metric: str, max_trials: float) -> None: ...

    def on_trial(self, trial_count: int, best_trial: Trial | None, progress: float) -> None:
        """`progress` is the estimated fraction of the work that is done; 0 if the number of trials is unlimited."""

    def on_finalize(self) -> None: ...
