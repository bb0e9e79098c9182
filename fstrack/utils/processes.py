"""The setup of child processes that compute for a study."""

import os
import signal
import threading
import time
from collections.abc import Callable

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
PARENT_POLL_SECONDS = 0.2


def initialize_child(parent_pid: int, on_orphaned: Callable[[], object] = lambda: None) -> None:
    """Ignore SIGINT, which the parent handles. Call `on_orphaned` and exit once process `parent_pid` has exited."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_SECONDS)
        on_orphaned()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()
