"""The relevance test of a study. It needs no trial, so it runs beside the search and a timeout leaves it time."""

from concurrent.futures import ThreadPoolExecutor

from fstrack.records.notice import Notice, Notify
from fstrack.records.result import FeatureRelevance
from fstrack.relevance import compute_q_values, list_relevance
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan


class RelevanceTest:
    """Tests every feature on the rows of the search, in a background thread, until `close`."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._token = plan, CancellationToken()
        executor = ThreadPoolExecutor(1, "fstrack-relevance")
        self._future = executor.submit(
            compute_q_values, plan.dataset, plan.settings.random_state, should_stop=lambda: self._token.is_cancelled
        )
        executor.shutdown(wait=False)

    def get_result(self, token: CancellationToken, notify: Notify) -> list[FeatureRelevance]:
        """Wait for the test. Return an empty list if `token` stops first."""
        if token.wait_for(self._future):
            return list_relevance(self._plan.dataset.schema.features, self._future.result(), self._plan.settings.fdr)
        self.close()
        cause = "the study was interrupted" if token.is_cancelled else "the timeout left no time"
        notify(Notice("relevance_skipped", f"The relevance test was skipped: {cause}. `fstrack rank` runs it too."))
        return []

    def close(self) -> None:
        self._token.cancel()
