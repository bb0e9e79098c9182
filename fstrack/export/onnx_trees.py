"""Trees in the node arrays of docs/forest.md as an ONNX TreeEnsemble."""

from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from fstrack.export.onnx_graph import Graph, Value


def add_trees(
    graph: Graph,
    X: Value,
    roots: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    links: np.ndarray,
    output_count: int,
) -> Value:
    """Return the sum of the trees' outputs."""
    roots, splits = roots[:-1], np.flatnonzero(links > 0)
    stumps = roots[links[roots] <= 0]  # ONNX needs a split at each root, so these get one whose branches agree
    nodes = np.concatenate([splits, stumps])
    left, right = np.append(splits + links[splits], stumps), np.append(splits + links[splits] + 1, stumps)
    leaves = np.setdiff1d(np.append(left, right), splits)
    node_ids, branch_ids = np.zeros((2, len(links)), np.int64)
    node_ids[nodes], branch_ids[splits] = np.arange(len(nodes)), np.arange(len(splits))
    branch_ids[leaves] = np.arange(len(leaves))
    # An ONNX leaf has one value. If a leaf has more, each tree outputs the index of its leaf in a table instead.
    has_vector_leaves = bool((links < 0).any())
    targets = roots.searchsorted(leaves, "right") - 1 if has_vector_leaves else columns[leaves]
    outputs = graph.add_node(
        "TreeEnsemble",
        X,
        domain="ai.onnx.ml",
        n_targets=len(roots) if has_vector_leaves else output_count,
        aggregate_function=1,
        tree_roots=node_ids[roots].tolist(),
        nodes_modes=numpy_helper.from_array(np.zeros(len(nodes), np.uint8)),  # x <= split is the true branch
        nodes_featureids=np.where(links[nodes] > 0, columns[nodes], 0).tolist(),
        nodes_splits=numpy_helper.from_array(values[nodes]),
        nodes_truenodeids=branch_ids[left].tolist(),
        nodes_falsenodeids=branch_ids[right].tolist(),
        nodes_trueleafs=(links[left] <= 0).astype(int).tolist(),
        nodes_falseleafs=(links[right] <= 0).astype(int).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=numpy_helper.from_array(
            np.arange(len(leaves), dtype=float) if has_vector_leaves else values[leaves]
        ),
    )
    if not has_vector_leaves:
        return outputs
    table, rows, entries = np.zeros((len(leaves), output_count)), np.arange(len(leaves)), leaves
    while len(entries):
        table[rows, columns[entries]] = values[entries]
        rows, entries = rows[links[entries] < 0], (entries - links[entries])[links[entries] < 0]
    leaf_values = graph.add_node("Gather", table, graph.add_node("Cast", outputs, to=TensorProto.INT64))
    return graph.sum_axis(leaf_values, keepdims=False)


def convert_booster(document: dict[str, Any]) -> list[np.ndarray]:
    """Return the roots, columns, values and links of the trees in LightGBM's `dump_model`."""
    roots, entries = [0], []
    for tree_index, tree in enumerate(document["tree_info"]):
        nodes = [tree["tree_structure"]]
        for index, node in enumerate(nodes):  # grows, breadth first
            if "split_feature" in node:
                entries.append((node["split_feature"], node["threshold"], len(nodes) - index))
                nodes += [node["left_child"], node["right_child"]]
            else:
                entries.append((tree_index % document["num_tree_per_iteration"], node["leaf_value"], 0))
        roots.append(len(entries))
    columns, values, links = zip(*entries, strict=True)
    return [np.array(roots), np.array(columns), np.array(values, float), np.array(links)]
