"""Copy the modules that a stored model needs for inference into a package of another name."""

import ast
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fstrack.serving.pyfunc import hash_sources

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IMPORT_PREFIX = re.compile(r"^(\s*from )fstrack\b", re.MULTILINE)


def write_bundle(manifest: dict[str, Any], code_directory: Path) -> str:
    """Write the inference code for a model, and return the name of its pyfunc loader module.

    Parameters
    ----------
    manifest : dict
        The content of the model's `model.json`.
    code_directory : Path
        Receives one package. Its name is a digest of the source and the module list, so bundles with different
        content can be imported in one process.
    """
    entry_modules = ["fstrack.serving.pyfunc", "fstrack.serving.storage"]
    for member in manifest["members"]:
        entry_modules += [f"fstrack.serving.kinds.{member['kind']}", *member["state"].get("modules", [])]
    sources, source_digest = _collect_sources(entry_modules), hash_sources(_PACKAGE_DIRECTORY)
    package = "fstrack_model_" + hashlib.sha256(repr((source_digest, sorted(sources))).encode()).hexdigest()[:16]
    sources[Path("__init__.py")] = f"SOURCE_DIGEST = {source_digest!r}\n"
    for relative_path, source in sources.items():
        path = code_directory / package / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_IMPORT_PREFIX.sub(rf"\g<1>{package}", source), encoding="utf-8")
        # An `__init__.py` that no module imports from stays empty, because it would import the training code.
        for parent in relative_path.parents:
            (code_directory / package / parent / "__init__.py").touch()
    return f"{package}.serving.pyfunc"


def _collect_sources(modules: list[str]) -> dict[Path, str]:
    """Return, by relative path, the source of `modules` and of their transitive module-level imports from fstrack."""
    sources: dict[Path, str] = {}
    pending = list(modules)
    while pending:
        path = _find_source(pending.pop())
        if path and path not in sources:
            sources[path] = (_PACKAGE_DIRECTORY / path).read_text(encoding="utf-8")
            pending += _list_imports(sources[path])
    return sources


def _list_imports(source: str) -> Iterator[str]:
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                submodule = f"{statement.module}.{alias.name}"
                yield submodule if _find_source(submodule) else str(statement.module)


def _find_source(module: str) -> Path | None:
    """Return the path of `module` relative to the fstrack package, or None if it is not a module of fstrack."""
    package, *components = module.split(".")
    if package != "fstrack" or not components:
        return None
    paths = Path(*components).with_suffix(".py"), Path(*components, "__init__.py")
    # Module names are lowercase. On a case-insensitive file system, the class `Model` would match `model.py`.
    return next((path for path in paths if module.islower() and (_PACKAGE_DIRECTORY / path).is_file()), None)
