"""Decision trees and forests, as the node arrays of docs/forest.md."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fstrack.forest._prediction import TreeArrays, predict_outputs
from fstrack.utils.jit import to_readonly

REQUIREMENTS = ("numba",)


@dataclass(eq=False)
class TreeEnsemblePredictor:
    """Averages the leaves of the trees. The attributes are those of the fitted estimator."""

    storage_kind: ClassVar[str] = "tree_ensemble"
    tree_roots_: np.ndarray
    node_columns_: np.ndarray
    node_values_: np.ndarray
    node_links_: np.ndarray
    classes_: np.ndarray | None

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        trees = TreeArrays(
            *map(to_readonly, (self.tree_roots_, self.node_columns_, self.node_values_, self.node_links_))
        )
        outputs = predict_outputs(trees, X, 1 if self.classes_ is None else len(self.classes_), 1)
        return (outputs[:, 0], None) if self.classes_ is None else (self.classes_[outputs.argmax(1)], outputs)


def to_state(estimator: Any) -> dict[str, Any]:
    return {
        "roots": estimator.tree_roots_,
        "columns": estimator.node_columns_,
        "values": estimator.node_values_,
        "links": estimator.node_links_,
        "classes": getattr(estimator, "classes_", None),
    }


def from_state(state: dict[str, Any]) -> TreeEnsemblePredictor:
    return TreeEnsemblePredictor(state["roots"], state["columns"], state["values"], state["links"], state["classes"])
