"""Report compilation, which delays the first study after installing, and share it among processes."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core import event

from fstrack.utils import jit

COMPILATION_MESSAGE = "Compiling fstrack's kernels for this machine; later runs start at once."
# After this time the holder of a lock is assumed to be suspended, and the kernel is compiled again.
LOCK_TIMEOUT_SECONDS = 180


def report_compilation(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Call `callback` once if numba starts to compile one of fstrack's kernels inside the context."""
    return event.install_listener("numba:compile", _CompileListener(callback))


def share_compilation() -> None:
    """Make this process wait for a kernel that another one is compiling, and then load it from the cache."""
    jit.lock_cache_entry = _lock_cache_entry


def is_cache_writable() -> bool:
    if (directory := jit.get_cache_directory()) is None:
        return False
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True


@contextmanager
def _lock_cache_entry(path: Path) -> Iterator[None]:
    from filelock import FileLock  # not imported if every kernel is cached

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a timeout, or a file system that is read-only or has no locks
            stack.enter_context(FileLock(path.with_suffix(".lock"), LOCK_TIMEOUT_SECONDS))
        yield


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback: Callable[[], None] | None = callback

    def on_start(self, compile_event: Any) -> None:
        if self._callback and compile_event.data["dispatcher"].py_func.__module__.startswith("fstrack."):
            callback, self._callback = self._callback, None
            callback()

    def on_end(self, compile_event: Any) -> None: ...
