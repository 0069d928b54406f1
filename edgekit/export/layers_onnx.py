"""A list of layers with one input and one output as channel-first ONNX, named as onnx.py names its nodes."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edgekit.export.layers import Layer, Layers
from edgekit.export.onnx import INPUT, OUTPUT

_OPSETS = [helper.make_opsetid("", 18)]


class NodeWriter:
    """Names are unique, and equal constants are stored once, across all the graphs that it writes."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[bytes, tuple[int, ...], str], onnx.TensorProto] = {}
        self._numbers = itertools.count()

    def node(self, kind: str, *inputs: str, layer: str = "generator", **attributes: Any) -> str:
        name = f"{layer}#{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: NDArray[Any]) -> str:
        stored = numpy_helper.from_array(values, f"constant{len(self.constants)}")
        return str(self.constants.setdefault((values.tobytes(), values.shape, values.dtype.name), stored).name)

    def floats(self, values: Any) -> str:
        return self.constant(np.asarray(values, np.float32))

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def take_nodes(self) -> list[onnx.NodeProto]:
        nodes, self.nodes = self.nodes, []
        return nodes


def float_value(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    """Of a batch of one, from its channel-last shape."""
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, shape[-1], *shape[:-1]])


def layers_to_onnx(layers: Layers) -> onnx.ModelProto:
    writer = NodeWriter()
    write_layers(writer, layers, {})
    writer.nodes[-1].output[0] = OUTPUT
    inputs, outputs = [float_value(INPUT, layers.items[0].shape)], [float_value(OUTPUT, layers.items[-1].shape)]
    graph = helper.make_graph(writer.nodes, "edgekit", inputs, outputs, list(writer.constants.values()))
    return helper.make_model(graph, opset_imports=_OPSETS, ir_version=helper.find_min_ir_version_for(_OPSETS))


def write_layers(writer: NodeWriter, layers: Layers, kernels: Mapping[str, str]) -> str:
    """Returns the last result. `kernels` stand in for those of the layers so named."""
    results = [INPUT]
    for layer in layers.items[1:]:
        inputs = [results[source] for source in layer.inputs]
        if layer.name in kernels:
            inputs += [kernels[layer.name], writer.constant(layer.constants[1])]
        else:
            inputs += map(writer.constant, layer.constants)
        if layer.operation == "enlarge":
            factor = layer.shape[0] / layers.items[layer.inputs[0]].shape[0]
            inputs += ["", writer.constant(np.array([1, 1, factor, factor], np.float32))]
        elif layer.operation == "mean":
            inputs.append(writer.integers(2, 3))
        kind, attributes = _node(layer)
        result = writer.node(kind, *inputs, layer=layer.name, **attributes)
        results.append(writer.node("Relu", result, layer=layer.name) if layer.then_relu else result)
    return results[-1]


def _node(layer: Layer) -> tuple[str, dict[str, Any]]:
    if layer.operation == "conv":
        side = layer.constants[0].shape[-1]
        return "Conv", {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [layer.stride] * 2}
    others: dict[str, tuple[str, dict[str, Any]]] = {
        "dense": ("Gemm", {"transB": 1}),
        "add": ("Add", {}),
        "scale": ("Mul", {}),
        "relu": ("Relu", {}),
        "halve": ("AveragePool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        "max_pool": ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        "enlarge": ("Resize", {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}),
        "mean": ("ReduceMean", {"keepdims": 0}),
    }
    return others[layer.operation]
