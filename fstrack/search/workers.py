"""Where folds are fitted: threads and processes on this machine, or a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from fstrack.config.settings import Settings
from fstrack.evaluation.folds import FoldContext
from fstrack.search.processes import FitDispatcher

get_threadpool_controller = cache(ThreadpoolController)


class WorkerPool:
    """Calls functions on workers, with the study's `FoldContext` as their first argument."""

    def __init__(self, executor: Executor, call_with_context: Callable[..., Any]) -> None:
        self._executor, self._call_with_context = executor, call_with_context
        self._pending: set[Future[Any]] = set()
        self._lock = threading.Lock()

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = self._executor.submit(self._call_with_context, function, *arguments)
        with self._lock:
            self._pending.add(future)
        future.add_done_callback(self._remove_pending)
        return future

    def cancel_pending(self) -> None:
        with self._lock:
            pending = list(self._pending)
        for future in pending:
            future.cancel()

    def _remove_pending(self, future: Future[Any]) -> None:
        with self._lock:
            self._pending.discard(future)


def limit_openmp_threads() -> Any:
    """Limit OpenMP to one thread. The limit applies to the calling thread only, and the result can restore it."""
    return get_threadpool_controller().select(user_api="openmp").limit(limits=1)


@contextmanager
def start_worker_pool(settings: Settings, context: FoldContext) -> Iterator[WorkerPool]:
    with ExitStack() as stack:
        if settings.scheduler is not None:
            from fstrack.search.dask_backend import open_dask_executor

            pool = WorkerPool(*stack.enter_context(open_dask_executor(settings.scheduler, context)))
        else:
            thread_count = settings.n_jobs or cpu_count()
            dispatcher = stack.enter_context(closing(FitDispatcher(context, thread_count)))
            executor = ThreadPoolExecutor(thread_count, "fstrack-fit", limit_openmp_threads)
            stack.callback(executor.shutdown, wait=False)
            pool = WorkerPool(executor, dispatcher.call)
        stack.callback(pool.cancel_pending)
        yield pool
