"""A list of layers with one input and one output as channel-first ONNX, named as onnx.py names its nodes."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edgekit.export.layers import Layer, Layers
from edgekit.export.onnx import INPUT, OUTPUT

_OPSETS = [helper.make_opsetid("", 17)]


def layers_to_onnx(layers: Layers) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []
    results = [INPUT]

    def append(layer: Layer, kind: str, inputs: list[str], attributes: dict[str, Any]) -> str:
        name = f"{layer.name}#{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(values: NDArray[Any]) -> str:
        constants.append(numpy_helper.from_array(values, f"constant{len(constants)}"))
        return constants[-1].name

    for layer in layers.items[1:]:
        inputs = [*(results[source] for source in layer.inputs), *map(constant, layer.constants)]
        if layer.operation == "enlarge":
            factor = layer.shape[0] / layers.items[layer.inputs[0]].shape[0]
            inputs += ["", constant(np.array([1, 1, factor, factor], np.float32))]
        kind, attributes = _node(layer)
        result = append(layer, kind, inputs, attributes)
        results.append(append(layer, "Relu", [result], {}) if layer.then_relu else result)
    nodes[-1].output[0] = OUTPUT
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, layer.shape[-1], *layer.shape[:-1]])]
        for name, layer in ((INPUT, layers.items[0]), (OUTPUT, layers.items[-1]))
    )
    graph = helper.make_graph(nodes, "edgekit", next(ends), next(ends), constants)
    return helper.make_model(graph, opset_imports=_OPSETS, ir_version=helper.find_min_ir_version_for(_OPSETS))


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
        "enlarge": ("Resize", {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}),
        "mean": ("ReduceMean", {"axes": [2, 3], "keepdims": 0}),
    }
    return others[layer.operation]
