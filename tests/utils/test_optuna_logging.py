from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import optuna

from fstrack.utils.optuna_logging import suppress_optuna_logs


def test_optuna_verbosity_is_restored_after_overlapping_threads():
    initial_verbosity, barrier = optuna.logging.get_verbosity(), Barrier(2, timeout=30)

    def read_verbosity():
        barrier.wait()
        with suppress_optuna_logs():
            barrier.wait()
            barrier.wait()  # the main thread has left its context
            return optuna.logging.get_verbosity()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(read_verbosity)
        with suppress_optuna_logs():
            barrier.wait()
            barrier.wait()
        barrier.wait()
    assert future.result() == optuna.logging.ERROR
    assert optuna.logging.get_verbosity() == initial_verbosity
