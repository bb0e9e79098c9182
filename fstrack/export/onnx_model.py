"""A final model as ONNX: the preprocessing, the average of the members and the decision."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from fstrack.data.table import deduplicate_names
from fstrack.export.markers import list_numeric_markers
from fstrack.export.onnx_estimators import add_estimator
from fstrack.export.onnx_graph import Graph, Value
from fstrack.preprocessing import Inputs
from fstrack.preprocessing.preprocessor import COMPRESSION_GAIN
from fstrack.serving import FinalModel, Member
from fstrack.serving.calibration import PROBABILITY_OFFSET

OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10


def build_onnx_model(model: FinalModel, member_names: Sequence[str]) -> Any:
    """Return a model with one input of shape (n, 1) per feature, and the outputs `prediction` and `probabilities`."""
    graph, schema = Graph(), model.schema
    matrices = {
        inputs: _add_preprocessing(graph, model, inputs) for inputs in sorted({m.inputs for m in model.members})
    }
    outputs = [
        _add_member(graph, member, name, matrices[member.inputs])
        for member, name in zip(model.members, member_names, strict=True)
    ]
    indices, scores = outputs[0]
    if len(outputs) > 1:
        terms = [graph.add_node("Mul", value, m.weight) for (_, value), m in zip(outputs, model.members, strict=True)]
        scores = graph.add_node("Div", graph.add_node("Sum", *terms), sum(member.weight for member in model.members))
        indices = graph.add_argmax(scores)
    results: list[tuple[Value, int, list[int | None]]]
    if schema.classes:
        indices, scores = _add_decision(graph, model, indices, scores)
        label_type = helper.np_dtype_to_tensor_dtype(schema.labels.dtype)
        results = [(graph.add_node("Gather", schema.labels, indices), label_type, [None])]
        results.append((scores, TensorProto.DOUBLE, [None, len(schema.classes)]))
    else:
        results = [(graph.add_node("Reshape", scores, [-1]), TensorProto.DOUBLE, [None])]
    names = deduplicate_names([*model.features, "prediction", "probabilities"])[-2:]
    graph.nodes += [
        helper.make_node("Identity", [result[0]], [name]) for result, name in zip(results, names, strict=False)
    ]
    input_types = [
        TensorProto.STRING if schema.columns[i].kind == "text" else TensorProto.DOUBLE for i in model.columns
    ]
    onnx_graph = helper.make_graph(
        graph.nodes,
        "fstrack",
        [
            helper.make_tensor_value_info(name, kind, [None, 1])
            for name, kind in zip(model.features, input_types, strict=True)
        ],
        [helper.make_tensor_value_info(name, *result[1:]) for result, name in zip(results, names, strict=False)],
        graph.initializers,
    )
    opsets = [helper.make_opsetid(domain, number) for domain, number in OPSETS.items()]
    producer = {"producer_name": "fstrack", "producer_version": version("fstrack")}
    return helper.make_model(onnx_graph, opset_imports=opsets, ir_version=IR_VERSION, **producer)


def _add_member(graph: Graph, member: Member, name: str, X: Value) -> tuple[Value, Value]:
    """Return the class indices and the probabilities, or in regression an unused value and the predictions."""
    fitted = member.fitted
    indices, scores = add_estimator(graph, fitted, name, X)
    if fitted.calibration is not None:
        scores = _add_calibration(graph, scores, fitted.calibration)
    if fitted.log_scale is not None:
        slope, intercept, maximum = fitted.log_scale
        scores = graph.add_node("Exp", graph.add_node("Min", graph.add_affine(scores, slope, intercept), maximum))
    return indices, scores


def _add_calibration(graph: Graph, scores: Value, calibration: np.ndarray) -> Value:
    return graph.add_node("Softmax", graph.add_affine(scores, calibration[0], calibration[1:]), axis=1)


def _add_decision(graph: Graph, model: FinalModel, indices: Value, probabilities: Value) -> tuple[Value, Value]:
    if model.error_costs is not None:
        indices = graph.add_argmax(graph.add_linear(probabilities, -model.error_costs, 0))
    if model.calibration is not None:
        logits = graph.add_node("Log", graph.add_node("Add", probabilities, PROBABILITY_OFFSET))
        probabilities = _add_calibration(graph, logits, model.calibration)
    if model.threshold is not None and (positive := model.schema.positive) is not None:
        is_positive = graph.add_node(
            "GreaterOrEqual", graph.add_node("Gather", probabilities, positive, axis=1), model.threshold
        )
        indices = graph.add_node("Where", is_positive, positive, 1 - positive)
    return indices, probabilities


def _add_preprocessing(graph: Graph, model: FinalModel, inputs: Inputs) -> Value:
    """Mirror `Preprocessor.transform`: the values, then the missing flags, then the cycles."""
    preprocessor, values, flags, cycles = model.preprocessor, [], [], []
    for index, name in enumerate(model.features):
        if index in preprocessor.encodings:
            values.append(_add_category_lookup(graph, model, index, inputs))
            continue
        is_missing = graph.add_node("IsNaN", name)
        for marker in list_numeric_markers(model.schema):
            is_missing = graph.add_node("Or", is_missing, graph.add_node("Equal", name, marker))
        value = graph.add_node("Where", is_missing, preprocessor.fill_value[index], name)
        if periods := preprocessor.periods.get(index):
            angles = graph.add_affine(
                value, np.tile(2 * np.pi / np.array(periods), 2), np.repeat([0, np.pi / 2], len(periods))
            )
            cycles.append(graph.add_node("Sin", angles))
        values.append(_add_scaling(graph, model, index, value, inputs))
        if rate := preprocessor.missing_rate[index]:
            scale = np.sqrt(rate * (1 - rate))
            flag = graph.to_double(is_missing)
            flags.append(graph.add_affine(flag, 1 / scale, -rate / scale) if inputs == "scaled" else flag)
    return graph.add_node("Concat", *values, *flags, *cycles, axis=1)


def _add_scaling(graph: Graph, model: FinalModel, index: int, value: Value, inputs: Inputs) -> Value:
    preprocessor = model.preprocessor
    if inputs == "tree":
        return value
    if inputs == "scaled":
        return graph.add_node("Div", graph.add_node("Sub", value, preprocessor.mean[index]), preprocessor.scale[index])
    assert preprocessor.robust_scale is not None
    center, scale = preprocessor.robust_scale[:, index]
    z = graph.add_node("Div", graph.add_node("Sub", value, center), scale)
    # onnxruntime has Asinh in single precision only.
    root = graph.add_node("Sqrt", graph.add_node("Add", graph.add_node("Mul", z, z), 1.0))
    magnitude = graph.add_node("Log", graph.add_node("Add", graph.add_node("Abs", z), root))
    return graph.add_affine(graph.add_node("Mul", graph.add_node("Sign", z), magnitude), COMPRESSION_GAIN, 0)


def _add_category_lookup(graph: Graph, model: FinalModel, index: int, inputs: Inputs) -> Value:
    """Encode the categorical feature `index`. An empty string is a missing value."""
    categories = model.schema.columns[model.columns[index]].categories
    codes = np.append(np.arange(len(categories) + 1), np.nan)[:, None]  # then an unseen category and a missing value
    table = model.preprocessor.transform(codes, np.array([index]), inputs)
    lookup = dict.fromkeys(["", *model.schema.na], len(categories) + 1) | {text: i for i, text in enumerate(categories)}
    attributes: dict[str, Any] = {
        "keys_strings": list(lookup),
        "values_int64s": list(lookup.values()),
        "default_int64": len(categories),
    }
    rows = graph.add_node("LabelEncoder", model.features[index], domain="ai.onnx.ml", **attributes)
    return graph.add_node("Gather", table, graph.add_node("Reshape", rows, [-1]))
