import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fstrack.utils import jit

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "VALUE = 1\n",
    "device.py": """
from package.constants import FACTOR
from package.jit import device_function

@device_function(inline=True)
def scale_value(value):
    return FACTOR * value
""",
    "kernels.py": """
from .device import scale_value
from .jit import kernel

@kernel
def compute_value(value):
    return scale_value(value) + 1
""",
}
SCRIPT = """
import package.unrelated
from package.kernels import compute_value
print(compute_value(10), "hit" if compute_value.stats.cache_hits else "miss")
"""


@pytest.fixture
def install_directory(tmp_path):
    """A directory with a package that contains a copy of `jit`, as a stored model does."""
    package = tmp_path / "install" / "package"
    package.mkdir(parents=True)
    shutil.copy(jit.__file__, package)
    for name, source in SOURCES.items():
        (package / name).write_text(source)
    return package.parent


def start_script(install_directory, **variables):
    home = install_directory.parent / "home"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache"), **variables}
    command = [sys.executable, "-B", "-W", "error", "-c", SCRIPT]
    return subprocess.Popen(command, cwd=install_directory, env=environment, stdout=subprocess.PIPE, text=True)


def read_output(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.strip()


def run_script(install_directory, **variables):
    return read_output(start_script(install_directory, **variables))


@pytest.mark.slow
def test_cache_key_depends_only_on_content_of_dependencies(install_directory, tmp_path):
    assert run_script(install_directory) == "21 miss"
    reinstall_directory = shutil.copytree(install_directory, tmp_path / "reinstall", copy_function=shutil.copy)
    (reinstall_directory / "package/unrelated.py").write_text("VALUE = 2\n")
    assert run_script(reinstall_directory) == "21 hit"
    (reinstall_directory / "package/constants.py").write_text("FACTOR = 3\n")
    assert run_script(reinstall_directory) == "31 miss"


@pytest.mark.slow
def test_cache_survives_concurrent_writers_and_truncation(install_directory, tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "custom")}
    processes = [start_script(install_directory, **variables) for _ in range(3)]
    assert [read_output(process).split()[0] for process in processes] == ["21"] * 3
    assert run_script(install_directory, **variables) == "21 hit"
    [entry] = (tmp_path / "custom/fstrack-kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run_script(install_directory, **variables) == "21 miss"
    assert not (tmp_path / "home").exists()


@pytest.mark.slow
def test_kernel_runs_without_writable_directory(install_directory, tmp_path):
    # Permission bits do not restrict root, but no user can create a directory where a regular file exists.
    (tmp_path / "home").touch()
    (install_directory / "package/__pycache__").touch()
    paths = set(tmp_path.rglob("*"))
    assert run_script(install_directory) == "21 miss"
    assert set(tmp_path.rglob("*")) == paths


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is specific to Linux")
@pytest.mark.parametrize(("cache_home", "expected"), [("/cache", Path("/cache/fstrack/kernels")), ("relative", None)])
def test_default_cache_directory_is_never_relative(monkeypatch, cache_home, expected):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", cache_home)
    assert jit.get_cache_directory() == expected


def test_to_readonly_leaves_input_writable():
    array = np.arange(6.0).reshape(2, 3)
    view, copy = jit.to_readonly(array), jit.to_readonly(array.T, np.float32)
    assert array.flags.writeable and not view.flags.writeable and np.shares_memory(array, view)
    assert copy.flags.c_contiguous and copy.dtype == np.float32 and copy.tolist() == array.T.tolist()
