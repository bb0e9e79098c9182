import os
import subprocess
import sys

import numpy as np
import pytest

from fstrack.selectors.entropy import select_by_cmim
from fstrack.study import precompilation
from fstrack.study.precompilation import precompile_kernels
from fstrack.svm import SVC

SCRIPT = """
from fstrack.study import precompilation
from fstrack.svm import SVC, training
from fstrack.utils.jit import get_cache_directory
from tests.processes import wait_until

precompilation.cpu_count = lambda: 2
with precompilation.precompile_kernels() as process:
    wait_until(lambda: any(get_cache_directory().glob("*fit_dual*.lock")))
    SVC().fit([[0.0], [1.0]], [0, 1])
    assert training.fit_dual.stats.cache_hits and not training.fit_dual.stats.cache_misses
assert process.returncode is not None
"""


def test_cached_kernels_start_no_process():
    SVC().fit(np.eye(2), [0, 1])
    with precompile_kernels() as process:
        assert process is None


def test_unwritable_cache_starts_no_process(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(precompilation, "is_cached", lambda _: False)
    with precompile_kernels() as process:
        assert process is None


def test_background_entry_point_accepts_current_selectors():
    """The process discards its errors, so a failure would only make the first study slower."""
    precompilation._compile_selectors(np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3)
    assert select_by_cmim.overloads


@pytest.mark.slow
def test_study_loads_kernel_that_background_process_compiles(tmp_path, pytestconfig):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, cwd=pytestconfig.rootpath, check=True)
