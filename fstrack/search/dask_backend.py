"""Fit folds on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast

from threadpoolctl import threadpool_limits

from fstrack.evaluation.folds import FoldContext
from fstrack.exceptions import FstrackError, InputError, format_cause
from fstrack.utils.redaction import redact_secrets

try:
    import distributed
except ImportError as error:
    raise InputError('scheduler needs Dask: install fstrack with its extra, as in pip install ".[dask]".') from error

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60


class _ContextPlugin(distributed.WorkerPlugin):
    """The scheduler sends a plugin to each worker once, including one that joins or restarts later."""

    def __init__(self, context: FoldContext) -> None:
        self.context = context

    def setup(self, worker: Any) -> None:
        self.limits = threadpool_limits(1)

    def teardown(self, worker: Any) -> None:
        self.limits.restore_original_limits()


@contextmanager
def open_dask_executor(scheduler: Any, context: FoldContext) -> Iterator[tuple[Executor, Callable[..., Any]]]:
    """Yield an executor, and a function that passes `context` on a worker. A client as `scheduler` stays open."""
    plugin_name = f"fstrack-{uuid.uuid4().hex}"
    with ExitStack() as stack:
        client = scheduler
        try:
            if isinstance(scheduler, str):
                client = distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
                stack.enter_context(client)
            # An adaptive cluster starts a worker only when a task is waiting.
            client.submit(int, pure=False).result(timeout=WORKER_TIMEOUT_SECONDS)
            client.register_plugin(_ContextPlugin(context), name=plugin_name)
        except (OSError, ValueError, ImportError) as error:
            message = f"The Dask cluster at {scheduler} has no usable worker: {format_cause(error)}"
            raise FstrackError(redact_secrets(message)) from error
        stack.callback(lambda: client.status == "running" and client.unregister_worker_plugin(plugin_name))
        yield client.get_executor(pure=False), partial(_call_on_worker, plugin_name)


def _call_on_worker(plugin_name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(cast(_ContextPlugin, distributed.get_worker().plugins[plugin_name]).context, *arguments)
