"""The process-wide settings that a study needs while it runs. All are restored when the last study ends."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import OpenBLASController

from fstrack.config.settings import Settings
from fstrack.records.notice import Notice, Notify
from fstrack.search.cancellation import CancellationToken
from fstrack.search.workers import get_threadpool_controller, limit_openmp_threads
from fstrack.study.precompilation import precompile_kernels
from fstrack.tracking.autologging import suspend_autologging
from fstrack.utils.compilation import COMPILATION_MESSAGE, report_compilation
from fstrack.utils.contexts import make_reference_counted
from fstrack.utils.optuna_logging import suppress_optuna_logs

# A thread that leaves a compiled kernel waits this long for the GIL. The default of 5 ms is longer than a small fit.
SWITCH_INTERVAL_SECONDS = 1e-4


@make_reference_counted
@contextmanager
def _configure_process() -> Iterator[None]:
    """Folds are the unit of parallel work. One BLAS thread in each also makes results the same on every machine."""
    with ExitStack() as stack:
        # threadpoolctl lets only the thread that last set OpenBLAS's limit change it, and another may restore it.
        stack.callback(OpenBLASController.clear_controlling_thread)
        stack.callback(get_threadpool_controller().select(user_api="blas").limit(limits=1).restore_original_limits)
        OpenBLASController.clear_controlling_thread()
        stack.enter_context(warnings.catch_warnings(action="ignore", category=ConvergenceWarning))
        stack.enter_context(suppress_optuna_logs())
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        yield


@contextmanager
def configure_runtime(notify: Notify, settings: Settings) -> Iterator[None]:
    """Apply the settings of the process and of this thread, and start compiling if `settings` can use the SVM."""
    on_compile = partial(notify, Notice("compiling", COMPILATION_MESSAGE))
    with (
        precompile_kernels() if _can_precompile(settings) else nullcontext(),
        _configure_process(),
        limit_openmp_threads(),
        suspend_autologging(),
        report_compilation(on_compile),
    ):
        yield


def _can_precompile(settings: Settings) -> bool:
    uses_svm = not settings.models or any(isinstance(name, str) and name.lower() == "svm" for name in settings.models)
    return uses_svm and settings.n_jobs != 1 and settings.scheduler is None


@contextmanager
def handle_signals(token: CancellationToken) -> Iterator[None]:
    """The first SIGINT or SIGTERM cancels `token`, so that nothing is left half done. The second raises at once."""

    def handle_signal(*_: object) -> None:
        if token.is_cancelled:
            raise KeyboardInterrupt
        token.cancel()

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            has_default_handler = signal.getsignal(number) in (signal.default_int_handler, signal.SIG_DFL)
            if has_default_handler and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield
