"""The contents of an MLflow run as plain values."""

import time
from dataclasses import dataclass, field

MetricPoint = tuple[str, float, int]  # key, value, step

STATUS_BY_STATE = {"complete": "FINISHED", "failed": "FAILED", "pruned": "KILLED"}  # MLflow has no pruned status


@dataclass(frozen=True)
class TrialRunData:
    """What is written to the run of a trial, other than its artifacts."""

    number: int
    name: str
    status: str
    start_time: int  # milliseconds since the epoch; with `number` it identifies the run on a retry
    end_time: int  # also the timestamp of `metrics`: logging a metric is idempotent only at a fixed timestamp
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[MetricPoint]
    user_tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ResultRunData:
    """What the result of a study adds to its runs, other than the answer and the report."""

    status: str
    end_time: int
    key: str  # `StudyResult.key`
    display_tags: dict[str, str]
    metrics: list[MetricPoint]
    trial_metrics: dict[str, list[MetricPoint]]  # by run id of a leading trial
    trial_tags: dict[str, dict[str, str]]  # likewise
    needs_sort_key: bool  # the metric alone would not put the best trial first
    files: dict[str, bytes]


@dataclass(frozen=True)
class StoredRun:
    """A snapshot of a run in the store."""

    run_id: str
    experiment_id: str
    status: str
    is_deleted: bool
    start_time: int
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)


def get_timestamp() -> int:
    """Return the current time in milliseconds since the epoch."""
    return int(time.time() * 1000)
