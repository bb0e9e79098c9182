"""The numba configuration and on-disk cache shared by all compiled code. Private numba names are used only here.

numba's cache checks only the file that defines a function, is keyed by path, and fails at import if no directory is
writable. `_KernelCache` replaces it. This module imports nothing from its package and does not depend on its name.
"""

import ast
import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, codegen, compiler, config, registry, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir
from numpy.typing import ArrayLike, DTypeLike

_DIGEST_SIZE = hashlib.sha256().digest_size

# Held while a missing entry is compiled. It is replaceable because a stored model must not depend on a lock library.
lock_cache_entry: Callable[[Path], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    fastmath: bool | set[str] = False,
    allocates: bool = True,
    error_model: str = "numpy",
) -> Callable[..., Any]:
    """Compile an entry point that is cached on disk and releases the GIL. Use as `@kernel` or `@kernel(...)`.

    Parameters
    ----------
    function : callable, optional
        A module-level function.
    fastmath : bool or set of str, default=False
        LLVM fast-math flags.
    allocates : bool, default=True
        If False, the function cannot create arrays, and does not count references to its array arguments.
    error_model : {"numpy", "python"}, default="numpy"
        Whether division by zero returns inf or NaN, or raises `ZeroDivisionError`.
    """
    if function is None:
        return partial(kernel, fastmath=fastmath, allocates=allocates, error_model=error_model)
    options = _make_options(fastmath, allocates, error_model) | {"nogil": True}
    dispatcher = _KernelDispatcher(function, targetoptions=options)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


def device_function(
    function: Callable[..., Any] | None = None,
    *,
    fastmath: bool | set[str] = False,
    allocates: bool = True,
    error_model: str = "numpy",
    inline: bool = False,
) -> Callable[..., Any]:
    """Compile a function that only compiled code calls. It is linked into each calling kernel and cached with it.

    A call from Python runs the uncompiled function. `inline=True` forces LLVM to inline the function.
    The other parameters are those of `kernel`.
    """
    if function is None:
        return partial(device_function, fastmath=fastmath, allocates=allocates, error_model=error_model, inline=inline)
    options = _make_options(fastmath, allocates, error_model) | {"forceinline": inline, "no_cpython_wrapper": True}
    return _DeviceDispatcher(function, targetoptions=options, pipeline_class=_DeviceCompiler)


def to_readonly(array: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a read-only, C-contiguous view or copy of `array`, so that one specialization serves every input."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def is_cached(function: Any) -> bool:
    """Return whether this process or the disk cache has a specialization of the kernel `function`."""
    return bool(function.overloads) or function._cache.has_entries(function.targetctx.codegen())


def get_cache_directory() -> Path | None:
    """Return the directory for compiled kernels, or None if the user has no cache directory."""
    if configured_directory := vars(config)["CACHE_DIR"]:
        return Path(configured_directory, "fstrack-kernels")
    directory = Path(user_cache_dir("fstrack", appauthor=False), "kernels")
    # Without a home directory the path is relative. Never unpickle files from the working directory.
    return directory if directory.is_absolute() else None


def _make_options(fastmath: bool | set[str], allocates: bool, error_model: str) -> dict[str, Any]:
    options = {"fastmath": fastmath, "_nrt": allocates, "error_model": error_model}
    return options | {"nopython": True, "no_cfunc_wrapper": True}


class _DeviceLibrary(codegen.JITCodeLibrary):
    """LLVM IR for linking only. numba would emit machine code again at every level of the call tree."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _UnoptimizedDeviceLibrary(_DeviceLibrary):
    """Leaves the module passes to the kernel. With fast-math flags, this would change the rounding of results."""

    def _optimize_final_module(self) -> None:
        pass


class _DeviceCompiler(compiler.Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        flags = self.state.flags
        library_class = _DeviceLibrary if flags.fastmath and not flags.forceinline else _UnoptimizedDeviceLibrary
        self.state.library = library_class(context.codegen(), func.__qualname__)
        flags.no_compile = True
        result = super().compile_extra(func)
        # Callers look up the IR by `entry_point`, which can be any unique key.
        result = result._replace(entry_point=object())
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _DeviceDispatcher(registry.CPUDispatcher):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile one more specialization for each literal argument.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _KernelDispatcher(registry.CPUDispatcher):
    _cache: _KernelCache

    def compile(self, sig: Any) -> Any:
        # The file lock comes before numba's global lock, so other threads can compile while this one waits.
        path = self._cache.get_path(sig, self.targetctx.codegen())  # type: ignore[attr-defined]
        if path is None or path.exists() or global_compiler_lock.is_locked():
            return super().compile(sig)
        with lock_cache_entry(path):
            return super().compile(sig)


class _KernelCache(caching.NullCache):
    """One atomically written file per specialization. There is no index file for concurrent writers to corrupt."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Hashed at import: the files may be replaced before this process compiles the code that it imported.
        self._source_digests = _hash_dependencies(function.__module__)
        self._directory = get_cache_directory()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (path := self.get_path(sig, target_context.codegen())) is None:
            return None
        try:
            content = path.read_bytes()
        except OSError:
            return None
        digest, payload = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        # Machine code needs only numba's runtime. `target_context.refresh()` would import the rest of the compiler.
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Dynamic globals are addresses that are valid only in this process.
        if cres.library.has_dynamic_globals or (path := self.get_path(sig, cres.codegen)) is None:
            return
        payload = serialize.dumps(cres._reduce())
        temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):  # A read-only or full file system disables caching.
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)

    def get_path(self, signature: Any, generator: Any) -> Path | None:
        if self._directory is None:
            return None
        return self._directory / f"{self._get_prefix(generator)}-{_hash_text(str(signature))}.bin"

    def has_entries(self, generator: Any) -> bool:
        return self._directory is not None and any(self._directory.glob(f"{self._get_prefix(generator)}-*.bin"))

    def _get_prefix(self, generator: Any) -> str:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = [vars(config)[name] for name in ("BOUNDSCHECK", "OPT", "DEBUGINFO_DEFAULT")]
        return f"{self._name}-{_hash_text(repr((self._source_digests, generator.magic_tuple(), versions, settings)))}"


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _hash_dependencies(module_name: str) -> list[tuple[str, str]]:
    """Return (name, source digest) for the module and all that it imports, transitively, from its top-level package."""
    root_package = module_name.partition(".")[0]
    digests: dict[str, str] = {}
    pending = [module_name, __name__]
    while pending:
        name = pending.pop()
        if name not in digests and getattr(sys.modules.get(name), "__file__", None):
            digests[name], imported_names = _scan_module(name)
            pending += [imported for imported in imported_names if imported.partition(".")[0] == root_package]
    return sorted(digests.items())


@cache
def _scan_module(module_name: str) -> tuple[str, list[str]]:
    """Return the digest of a module's source and the qualified names in its top-level import statements."""
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_bytes()
    imported_names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            imported_names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            parent = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
            imported_names += [parent, *(f"{parent}.{alias.name}" for alias in statement.names)]
    return hashlib.sha256(source).hexdigest(), imported_names
