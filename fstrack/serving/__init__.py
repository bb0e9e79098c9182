"""The final model: fitting, prediction from a raw table, and storage.

The names are imported on first access, so that bundling a stored model does not import scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fstrack.serving.fitting import assemble_model, describe_training_rows, fit_member
    from fstrack.serving.model import FinalModel, Member
    from fstrack.serving.snippet import build_snippet

__all__ = ["FinalModel", "Member", "assemble_model", "build_snippet", "describe_training_rows", "fit_member"]

_MODULE_BY_NAME = {
    "FinalModel": "model",
    "Member": "model",
    "build_snippet": "snippet",
    "assemble_model": "fitting",
    "describe_training_rows": "fitting",
    "fit_member": "fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
