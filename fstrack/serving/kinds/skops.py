"""Third-party estimators, as skops archives. This is the only kind that stores class paths."""

import json
from collections.abc import Callable
from importlib.metadata import packages_distributions
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import skops.io

from fstrack.exceptions import InputError

REQUIREMENTS = ("skops",)

_PACKAGE = __name__.partition(".")[0]  # differs from "fstrack" in a model's bundled code
_PUBLIC_MODULES = ("fstrack.forest", "fstrack.svm")

Rename = Callable[[str, str], tuple[str, str]]


def to_state(estimator: Any) -> dict[str, Any]:
    archive = rename_types(skops.io.dumps(estimator), get_public_path)
    paths = skops.io.get_untrusted_types(data=archive)
    if unimportable := [path for path in paths if path.startswith(("__main__.", "__mp_main__."))]:
        raise InputError(
            f"{unimportable[0]} is defined in the running script or notebook, so no other process can import it. "
            "Define it in a module."
        )
    return {"archive": archive, "modules": sorted({path.rpartition(".")[0] for path in paths})}


def from_state(state: dict[str, Any]) -> Any:
    return load_archive(state["archive"], _get_bundled_path)


def list_distributions(modules: list[str]) -> list[str]:
    """Return the distributions that provide `modules`, other than those that every model requires."""
    packages = {module.partition(".")[0] for module in modules} - {"builtins", "numpy", "scipy", "sklearn"}
    providers = packages_distributions() if packages - {"fstrack"} else {}
    # fstrack's estimators are bundled, and are compiled by numba.
    providers = {**providers, "fstrack": ["numba"]}
    return [name for package in sorted(packages) for name in providers.get(package, [])]


def load_archive(archive: bytes, rename: Rename) -> Any:
    """Load a skops `archive` after applying `rename` to its types. Like unpickling, this can execute code."""
    archive = rename_types(archive, rename)
    try:
        return skops.io.loads(archive, trusted=skops.io.get_untrusted_types(data=archive))
    except ModuleNotFoundError as error:
        raise InputError(
            f"The model's estimator requires the module {error.name!r}. Install it, or add it to PYTHONPATH."
        ) from error


def rename_types(archive: bytes, rename: Rename) -> bytes:
    """Return a skops `archive` with each type's (module, name) replaced by `rename(module, name)`."""

    def rename_node(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__module__"), str) and "__class__" in node:
            node["__module__"], node["__class__"] = rename(node["__module__"], node["__class__"])
        return node

    output = BytesIO()
    with ZipFile(BytesIO(archive)) as source, ZipFile(output, "w") as destination:
        for name in source.namelist():
            content = source.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=rename_node)).encode()
            destination.writestr(name, content)
    return output.getvalue()


def get_public_path(module: str, name: str) -> tuple[str, str]:
    """Return the documented import path of a forest or an SVM, so that private modules can be renamed."""
    return next((public for public in _PUBLIC_MODULES if module.startswith(f"{public}.")), module), name


def _get_bundled_path(module: str, name: str) -> tuple[str, str]:
    package, separator, submodule = module.partition(".")
    return (_PACKAGE + separator + submodule if package == "fstrack" else module), name
