"""ONNX Runtime loses digits in a long sum too, also in InstanceNormalization, which group norm becomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgekit.export.sums import stages_of_sum


def split_long_onnx_sums(graph: onnx.GraphProto) -> None:
    """In a simplified graph, whose shapes are known."""
    floats = [
        value
        for value in (*graph.input, *graph.output, *graph.value_info)
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    ]
    shapes = {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in floats}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if _is_stored_tensor(node)}
    for place, node in reversed(list(enumerate(graph.node))):
        if not node.input or node.input[0] not in shapes or node.output[0] not in shapes:
            continue
        shape, steps = shapes[node.input[0]], _Steps(graph, node)
        if node.op_type == "InstanceNormalization" and stages_of_sum(shape, range(2, len(shape))):
            steps.normalise(shape)
        elif node.op_type in ("ReduceMean", "ReduceSum") and set(node.input[1:]) <= constants.keys():
            axes = [int(axis) for name in node.input[1:] for axis in numpy_helper.to_array(constants[name])]
            if stages := stages_of_sum(shape, axes or range(len(shape))):
                steps.reduce(node.op_type, node.input[0], stages, shapes[node.output[0]])
        if steps.nodes:
            steps.nodes[-1].output[:] = node.output
            del graph.node[place]
            for step in reversed(steps.nodes):
                graph.node.insert(place, step)


def _is_stored_tensor(node: onnx.NodeProto) -> bool:
    return node.op_type == "Constant" and node.attribute[0].name == "value"


class _Steps:
    """The nodes that take the place of one."""

    def __init__(self, graph: onnx.GraphProto, replaced: onnx.NodeProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._graph, self._replaced = graph, replaced

    def reduce(self, operation: str, values: str, stages: Sequence[Sequence[int]], shape: Sequence[int]) -> str:
        for stage in stages:
            values = self._add(operation, self._reshape(values, stage), self._constant([1], np.int64))
        return self._reshape(values, shape)

    def normalise(self, shape: list[int]) -> None:
        given, scale, shift = self._replaced.input
        epsilon = next((entry.f for entry in self._replaced.attribute if entry.name == "epsilon"), 1e-5)
        stages, ones = stages_of_sum(shape, range(2, len(shape))), [1] * (len(shape) - 2)
        centred = self._add("Sub", given, self.reduce("ReduceMean", given, stages, shape[:2] + ones))
        variance = self.reduce("ReduceMean", self._add("Mul", centred, centred), stages, shape[:2] + ones)
        deviation = self._add("Sqrt", self._add("Add", variance, self._constant(epsilon, np.float32)))
        factors = self._add("Div", self._reshape(scale, [-1, *ones]), deviation)
        self._add("Add", self._add("Mul", centred, factors), self._reshape(shift, [-1, *ones]))

    def _add(self, operation: str, *inputs: str) -> str:
        name = f"{self._replaced.name}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], name))
        return name

    def _reshape(self, values: str, shape: Sequence[int]) -> str:
        return self._add("Reshape", values, self._constant(shape, np.int64))

    def _constant(self, values: Any, kind: type) -> str:
        name = f"{self._replaced.name}.constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(values, kind), name))
        return name
