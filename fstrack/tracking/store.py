"""The experiments and runs of a tracking store. Every operation retries transient errors."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment, Metric, Param, Run, RunTag, ViewType
from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
from mlflow.exceptions import MlflowException

from fstrack.artifacts import names
from fstrack.artifacts.run_data import MetricPoint, StoredRun
from fstrack.exceptions import InputError, StoreError
from fstrack.records.trial import ENSEMBLE_NUMBER
from fstrack.tracking.connection import create_client
from fstrack.tracking.errors import clear_http_failure, is_transient, make_store_error
from fstrack.tracking.ipc import CallerContext
from fstrack.tracking.relocation import ARTIFACT_DIRECTORY, apply_relocations, find_relocations, resolve_relocated_uri
from fstrack.tracking.retry import MIN_DELAY_SECONDS, RetryPolicy
from fstrack.tracking.uris import get_sqlite_path, is_database_uri, resolve_uri

PAGE_SIZE = 500
MAX_EXPERIMENTS_PER_SEARCH = 100  # the limit on Databricks
MAX_OPTIONAL_ATTEMPTS = 3
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Store:
    """A connection to the store at `uri`, or to the caller's default store for None."""

    def __init__(
        self,
        uri: str | None,
        context: CallerContext,
        should_retry: Callable[[], bool],
        *,
        is_writable: bool = False,
        has_responded: bool = False,
    ) -> None:
        self.uri = resolve_uri(uri or context.tracking_uri)
        self.sqlite_path = path = get_sqlite_path(self.uri)
        self._retry = retry = RetryPolicy(self.uri, should_retry, has_responded=has_responded)
        self.client = retry.call_with_retry(lambda: create_client(self.uri, context.registry_uri, create=is_writable))
        retry.has_responded |= is_database_uri(self.uri)  # creating a REST client sends no request
        if path and is_writable:
            self.call(apply_relocations, path)
        # A reader changes nothing: a container may be writing to the same directory under another path.
        self._relocations = self.call(find_relocations, path) if path and not is_writable else {}

    def call[Result](self, operation: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        """Call the idempotent `operation`, retrying transient errors."""
        result = self._retry.call_with_retry(partial(operation, *arguments, **options))
        self._retry.has_responded = True
        return result

    def call_optional(self, operation: Callable[..., object], *arguments: Any, **options: Any) -> StoreError | None:
        """Call an `operation` that a study does not depend on, and return its error. Only an outage raises."""
        for attempt in range(MAX_OPTIONAL_ATTEMPTS):
            clear_http_failure()
            try:
                operation(*arguments, **options)
                return None
            except Exception as error:
                failure = make_store_error(self.uri, "rejected a request", error)
                if not is_transient(error):
                    break
            # A proxy may close the connection on a large request, as in an outage. A small request tests for one.
            time.sleep(MIN_DELAY_SECONDS * 4**attempt)
            self.call(self.client.search_experiments, max_results=1)
        return failure

    def get_or_create_experiment(self, name: str) -> Experiment:
        experiment = self.call(self._find_or_create_experiment, name)
        if experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"Experiment {name!r} was deleted. Restore it with "
                f"`mlflow experiments restore -x {experiment.experiment_id}`, or use another one.",
                option="experiment",
            )
        return experiment

    def get_run(self, run_id: str) -> StoredRun:
        return self.convert_run(self.call(self.client.get_run, run_id))

    def search_studies(self, name: str | None = None, experiment_id: str | None = None) -> list[StoredRun]:
        """Return the parent runs, deleted ones included, newest first. `name` and `experiment_id` filter them."""
        query = f"tags.`{names.KIND_TAG}` = 'study'"
        if name and re.fullmatch(r"[\w.\-]+", name):  # the filter syntax cannot quote every name
            query += f" and tags.`{names.NAME_TAG}` = '{name}'"
        experiment_ids = [experiment_id] if experiment_id else list(self.get_experiment_names())
        runs = [
            run
            for batch in batched(experiment_ids, MAX_EXPERIMENTS_PER_SEARCH, strict=False)
            for run in self._search_runs(list(batch), query, ViewType.ALL)
            if name in (None, run.tags[names.NAME_TAG])
        ]
        return sorted(runs, key=lambda run: (-run.start_time, run.run_id))

    def search_trial_runs(self, parent: StoredRun, number: int | None = None) -> list[StoredRun]:
        """Return the runs of all trials, of trial `number`, or of the ensemble."""
        kind, number = ("ensemble", None) if number == ENSEMBLE_NUMBER else ("trial", number)
        query = f"tags.`{names.PARENT_TAG}` = '{parent.run_id}' and tags.`{names.KIND_TAG}` = '{kind}'"
        query += "" if number is None else f" and tags.`{names.TRIAL_TAG}` = '{number}'"
        return self._search_runs([parent.experiment_id], query, ViewType.ACTIVE_ONLY)

    def get_experiment_names(self) -> dict[str, str]:
        """Return the name of each experiment by id."""
        experiments = self._iterate_pages(self.client.search_experiments, ViewType.ALL)
        return {experiment.experiment_id: experiment.name for experiment in experiments}

    def create_run(
        self,
        experiment_id: str,
        name: str,
        start_time: int,
        tags: dict[str, str],
        find_existing: Callable[[], StoredRun | None],
        *,
        is_retry: bool,
    ) -> StoredRun:
        """Create a run once. A retry first calls `find_existing`, in case only the response was lost."""

        def find_or_create() -> StoredRun:
            nonlocal is_retry
            existing, is_retry = find_existing() if is_retry else None, True
            return existing or self.convert_run(self.client.create_run(experiment_id, start_time, tags, name))

        return self.call(find_or_create)

    def log_batch(self, run_id: str, *, is_optional: bool = False, **values: Any) -> None:
        """Log `values`, the arguments of `build_batch`."""
        call = self.call_optional if is_optional else self.call
        call(self.client.log_batch, run_id, synchronous=True, **build_batch(**values))

    def convert_run(self, run: Run) -> StoredRun:
        return StoredRun(
            run_id=run.info.run_id,
            experiment_id=run.info.experiment_id,
            status=run.info.status,
            is_deleted=run.info.lifecycle_stage != "active",
            start_time=run.info.start_time,
            artifact_uri=resolve_relocated_uri(run.info.artifact_uri, self._relocations),
            tags=dict(run.data.tags),
            params=dict(run.data.params),
            metrics=dict(run.data.metrics),
        )

    def _find_or_create_experiment(self, name: str) -> Experiment:
        if experiment := self.client.get_experiment_by_name(name):
            return experiment
        location = None
        # MLflow would use the working directory of this process's first connection. A workspace sets its own root.
        if is_database_uri(self.uri) and not MLFLOW_ENABLE_WORKSPACES.get():
            root = self.sqlite_path.parent if self.sqlite_path else Path.cwd()
            location = (root / ARTIFACT_DIRECTORY / "fstrack").as_uri()
        try:
            self.client.create_experiment(name, location, EXPERIMENT_TAGS)
        except MlflowException as error:
            if error.error_code == "INVALID_PARAMETER_VALUE":
                raise InputError(f"Experiment {name!r} cannot be created: {error.message}", "experiment") from None
            if is_transient(error) or self.client.get_experiment_by_name(name) is None:  # else another study created it
                raise
        return self._find_or_create_experiment(name)

    def _search_runs(self, experiment_ids: list[str], query: str, view_type: int) -> list[StoredRun]:
        # Pages are offsets, so a run that is created meanwhile can repeat an earlier one on the next page.
        runs = self._iterate_pages(self.client.search_runs, experiment_ids, query, view_type, PAGE_SIZE)
        return list({run.info.run_id: self.convert_run(run) for run in runs}.values())

    def _iterate_pages(self, search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        page = self.call(search, *arguments)
        yield from page
        while page.token:
            page = self.call(search, *arguments, page_token=page.token)
            yield from page


def build_batch(
    metrics: Sequence[MetricPoint] = (),
    timestamp: int = 0,
    params: Mapping[str, str] | None = None,
    tags: Mapping[str, str] | None = None,
) -> dict[str, list[Any]]:
    """Return the keyword arguments of `MlflowClient.log_batch`."""
    return {
        "metrics": [Metric(key, float(value), timestamp, int(step)) for key, value, step in metrics],
        "params": [Param(key, value) for key, value in (params or {}).items()],
        "tags": [RunTag(key, value) for key, value in (tags or {}).items()],
    }
