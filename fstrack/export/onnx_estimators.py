"""Each stored kind of estimator as ONNX nodes."""

from itertools import combinations
from typing import Any

import numpy as np

from fstrack.exceptions import InputError
from fstrack.export.onnx_graph import Graph, Value
from fstrack.export.onnx_trees import add_trees, convert_booster
from fstrack.serving.estimator import FittedEstimator
from fstrack.serving.kinds import detect_kind, import_kind
from fstrack.serving.nearest_neighbors import ROUNDING_TOLERANCE

Outputs = tuple[Value, Value]  # class indices and class scores; in regression, both are the predicted values
IDENTITY_OBJECTIVES = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")


class _UnsupportedError(Exception):
    """Its message names the setting that has no ONNX form."""


def add_estimator(graph: Graph, fitted: FittedEstimator, name: str, X: Value) -> Outputs:
    """Add the estimator of the model `name`. Raise `InputError` if it cannot be exported."""
    kind = detect_kind(fitted.estimator)
    try:
        if kind not in CONVERTERS:
            raise _UnsupportedError(f"its estimator {type(fitted.estimator).__name__}")
        state = import_kind(kind).to_state(fitted.estimator)
        if fitted.n_classes and len(state["classes"]) != fitted.n_classes:
            raise _UnsupportedError("a fit that lacked a class")
        return CONVERTERS[kind](graph, state, X, fitted.n_classes)
    except _UnsupportedError as error:
        raise InputError(f"Model {name} cannot be exported as ONNX, because of {error}.") from None


def _add_softmax(graph: Graph, logits: Value, n_classes: int) -> Outputs:
    """With two classes, `logits` has only the second class's column."""
    if not n_classes:
        return logits, logits
    logits = graph.add_affine(logits, [0, 1], 0) if n_classes == 2 else logits
    return graph.add_argmax(logits), graph.add_node("Softmax", logits, axis=1)


def _add_linear(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    return _add_softmax(graph, graph.add_linear(X, np.atleast_2d(state["coef"]).T, state["intercept"]), n_classes)


def _add_mlp(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    for weights, biases in zip(state["weights"], state["biases"], strict=True):
        X = graph.add_node("Max", graph.add_linear(X, weights, biases), 0.0)
    return _add_linear(graph, state, X, n_classes)


def _add_forest(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    sums = add_trees(graph, X, state["roots"], state["columns"], state["values"], state["links"], max(n_classes, 1))
    means = graph.add_node("Div", sums, float(len(state["roots"]) - 1))
    return graph.add_argmax(means), means


def _add_booster(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    document = import_kind("lightgbm").from_state(state).booster.dump_model()
    objective = document["objective"]
    if objective not in (*IDENTITY_OBJECTIVES, "binary sigmoid:1", f"multiclass num_class:{n_classes}") or (
        objective.startswith("multiclass") and n_classes == 2
    ):
        raise _UnsupportedError(f"the objective {objective}")
    if document["average_output"] or b"is_linear=1" in state["booster"] or b"cat_boundaries=" in state["booster"]:
        raise _UnsupportedError("linear trees, categorical splits or boosting='rf'")
    roots, columns, values, links = convert_booster(document)
    sums = add_trees(graph, X, roots, columns, values, links, document["num_tree_per_iteration"])
    return _add_softmax(graph, graph.add_affine(sums, state["target_scale"], state["target_offset"]), n_classes)


def _add_distances(graph: Graph, X: Value, points: np.ndarray) -> tuple[Value, Value]:
    """Return the squared distances to `points` less each row's squared norm, and those norms."""
    partial_distances = graph.add_linear(X, -2 * points.T, np.einsum("ij,ij->i", points, points))
    return partial_distances, graph.sum_axis(graph.add_node("Mul", X, X))


def _add_svm(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    distances = graph.add_node("Add", *_add_distances(graph, X, state["support_vectors"]))
    gram = graph.add_node("Exp", graph.add_affine(distances, -state["gamma"], 0))
    if n_classes <= 2:
        decisions = graph.add_linear(gram, state["dual_coef"].T, state["intercept"])
        scores = graph.add_affine(decisions, [-1, 1], 0) if n_classes else decisions
        return graph.add_node("ArgMax", scores, axis=1, keepdims=0, select_last_index=1), scores
    pairs, classes = (
        np.array(list(combinations(range(n_classes), 2))),
        np.repeat(np.arange(n_classes), state["n_support"]),
    )
    # libsvm's layout: a vector's coefficient against another class is in the row of that class among the others.
    coef = np.column_stack(
        [(classes == i) * state["dual_coef"][j - 1] + (classes == j) * state["dual_coef"][i] for i, j in pairs]
    )
    decisions, (first, second) = graph.add_linear(gram, coef, state["intercept"]), np.eye(n_classes)[pairs.T]
    votes = graph.add_linear(graph.to_double(graph.add_node("Greater", decisions, 0.0)), first - second, second.sum(0))
    margins = graph.add_linear(decisions, first - second, 0)
    confidences = graph.add_node("Div", margins, graph.add_affine(graph.add_node("Abs", margins), 3, 3))
    return graph.add_argmax(votes), graph.add_node("Add", votes, confidences)


def _add_neighbors(graph: Graph, state: dict[str, Any], X: Value, n_classes: int) -> Outputs:
    params = state["params"]
    if params.get("metric", "minkowski") not in ("minkowski", "euclidean") or params.get("p", 2) != 2:
        raise _UnsupportedError("a distance that is not Euclidean")
    partial_distances, norms = _add_distances(graph, X, state["X"])
    nearest, indices = graph.add_node("TopK", partial_distances, [params["n_neighbors"]], largest=0, output_count=2)
    weights = graph.add_affine(nearest, 0, 1)
    if params["weights"] == "distance":  # neighbors at distance 0 take all the weight
        distances = graph.add_node("Add", nearest, norms)
        is_zero = graph.add_node("LessOrEqual", distances, graph.add_affine(norms, ROUNDING_TOLERANCE, 0))
        has_zero = graph.add_node("Greater", graph.sum_axis(graph.to_double(is_zero)), 0.0)
        inverses = graph.add_node("Div", 1.0, graph.add_node("Sqrt", graph.add_node("Where", is_zero, 1.0, distances)))
        weights = graph.add_node("Where", has_zero, graph.to_double(is_zero), inverses)
    targets = np.eye(n_classes)[state["y"]] if n_classes else np.asarray(state["y"], float)[:, None]
    terms = graph.add_node("Mul", graph.add_node("Gather", targets, indices), graph.add_node("Unsqueeze", weights, [2]))
    means = graph.add_node("Div", graph.sum_axis(terms, keepdims=False), graph.sum_axis(weights))
    return graph.add_argmax(means), means


CONVERTERS = {
    "linear": _add_linear,
    "mlp": _add_mlp,
    "tree_ensemble": _add_forest,
    "lightgbm": _add_booster,
    "svm": _add_svm,
    "neighbors": _add_neighbors,
}
