"""Compile kernels in a background process during the first study. numba compiles one function at a time per process.

The process takes the SVM, which is about half of the work, and then the kernels that a study needs last. The study
compiles the others on first use, and waits on the lock of a kernel that the process is compiling.
"""

import gc
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from joblib import cpu_count

from fstrack.svm import SVC
from fstrack.svm.training import fit_dual
from fstrack.utils.compilation import is_cache_writable, share_compilation
from fstrack.utils.jit import is_cached
from fstrack.utils.processes import SINGLE_THREAD_ENVIRONMENT, initialize_child

BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from fstrack.study.precompilation import compile_kernels; compile_kernels(int(sys.argv[2]))"
)


@contextmanager
def precompile_kernels() -> Iterator[subprocess.Popen[bytes] | None]:
    """Yield the background process, which is killed on exit, or None if it would not save time."""
    share_compilation()
    if is_cached(fit_dual) or cpu_count() < 2 or not is_cache_writable():
        yield None
        return
    import_paths = [str(Path(path).absolute()) for path in (*sys.path, str(Path(__file__).parents[2]))]
    with subprocess.Popen(
        [sys.executable, "-P", "-c", BOOTSTRAP, json.dumps(import_paths), str(os.getpid())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # If the process fails, the study compiles the kernels and reports any error.
        env=os.environ | SINGLE_THREAD_ENVIRONMENT,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def compile_kernels(parent_pid: int) -> None:
    """Fill the cache by using the kernels on a small table. This is the entry point of the background process."""
    initialize_child(parent_pid)
    gc.disable()  # The process is short-lived, and the compiler allocates millions of objects.
    share_compilation()
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3
    for labels in (y, y % 2):
        SVC().fit(X, labels).predict(X)
    _compile_selectors(X, y)


def _compile_selectors(X: np.ndarray, y: np.ndarray) -> None:
    # Imported late, because the study is waiting for the SVM.
    from fstrack.data import make_dataset
    from fstrack.preprocessing import preprocess_fold
    from fstrack.records.dataset import ColumnRoles
    from fstrack.selectors import SELECTORS, rank_features

    fold = preprocess_fold(make_dataset(X, y, ColumnRoles()), np.arange(len(y)), 0)
    for selector in reversed(SELECTORS.builtin.values()):
        if selector.enabled_by_default:
            rank_features(selector, fold, X.shape[1], 0, "quantile")
