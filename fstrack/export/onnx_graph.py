"""A small builder of ONNX graphs. Values are double-precision matrices with one row per input row."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

PREFIX = "fstrack/"  # of intermediate values, whose names must differ from the user's columns

Value = str


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []

    def add_node(self, operator: str, *inputs: Any, output_count: int = 1, **attributes: Any) -> Any:
        """Return the name of the output, or a list of names. An input that is not a name becomes a constant."""
        outputs = [f"{PREFIX}{len(self.nodes)}.{index}" for index in range(output_count)]
        names = [item if isinstance(item, str) else self.add_constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0] if output_count == 1 else outputs

    def add_constant(self, value: Any) -> Value:
        self.initializers.append(numpy_helper.from_array(np.asarray(value), f"{PREFIX}c{len(self.initializers)}"))
        return self.initializers[-1].name

    def add_affine(self, value: Value, slope: Any, intercept: Any) -> Value:
        scaled = self.add_node("Mul", value, np.asarray(slope, float))
        return self.add_node("Add", scaled, np.asarray(intercept, float))

    def add_linear(self, value: Value, weights: np.ndarray, biases: Any) -> Value:
        return self.add_node("Add", self.add_node("MatMul", value, weights.astype(float)), np.asarray(biases, float))

    def to_double(self, value: Value) -> Value:
        return self.add_node("Cast", value, to=TensorProto.DOUBLE)

    def sum_axis(self, value: Value, axis: int = 1, *, keepdims: bool = True) -> Value:
        return self.add_node("ReduceSum", value, [axis], keepdims=int(keepdims))

    def add_argmax(self, value: Value) -> Value:
        """Return the index of each row's first maximum, as a vector."""
        return self.add_node("ArgMax", value, axis=1, keepdims=0)
