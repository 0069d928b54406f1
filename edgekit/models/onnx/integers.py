"""ONNX's integer layers as float layers between dequantising and quantising, so that their weights train."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
from onnx.helper import make_node

Nodes = list[onnx.NodeProto]


class _Lowering:
    def __init__(self, whole: onnx.NodeProto) -> None:
        self.nodes: Nodes = []
        self.inputs, self._whole = [*whole.input, *[""] * 4], whole

    def add(self, op: str, inputs: Sequence[str], **attributes: Any) -> str:
        name = f"{self._whole.output[0]}/{len(self.nodes)}"
        self.nodes.append(make_node(op, inputs, [name], self._whole.name or self._whole.output[0], **attributes))
        return name

    def dequantised(self, values: str, scale: str, zero_point: str, *, per_channel: Sequence[int] = ()) -> str:
        """`per_channel` is the shape that a scale or zero point needs, if it does not broadcast as it is."""
        values = self.add("Cast", [values], to=onnx.TensorProto.FLOAT)
        for op, operand in (("Sub", zero_point), ("Mul", scale)):
            if operand:
                floats = self.add("Cast", [operand], to=onnx.TensorProto.FLOAT)
                values = self.add(op, [values, self._shaped(floats, per_channel)])
        return values

    def _shaped(self, values: str, shape: Sequence[int]) -> str:
        if not shape:
            return values
        sides = onnx.helper.make_tensor("shape", onnx.TensorProto.INT64, [len(shape)], shape)
        return self.add("Reshape", [values, self.add("Constant", [], value=sides)])

    def per_filter(self, values: str, scale: str, zero_point: str) -> str:
        rows = self.dequantised(self.add("Flatten", [values]), scale, zero_point, per_channel=[-1, 1])
        return self.add("Reshape", [rows, self.add("Shape", [values])])

    def layer(self, op: str, inputs: Sequence[str]) -> str:
        name = self.add(op, inputs)
        self.nodes[-1].attribute.extend(self._whole.attribute)
        return name

    def finished(self) -> Nodes:
        self.nodes[-1].output[0] = self._whole.output[0]
        return self.nodes


def _quantised_convolution(node: onnx.NodeProto) -> Nodes:
    steps = _Lowering(node)
    image, weight, result, bias = steps.inputs[:3], steps.inputs[3:6], steps.inputs[6:8], steps.inputs[8]
    inputs = [steps.dequantised(*image), steps.per_filter(*weight)]
    if bias:
        inputs.append(steps.dequantised(bias, steps.add("Mul", [image[1], weight[1]]), ""))
    steps.add("QuantizeLinear", [steps.layer("Conv", inputs), *result])
    return steps.finished()


def _quantised_product(node: onnx.NodeProto) -> Nodes:
    steps = _Lowering(node)
    factors = [steps.dequantised(*steps.inputs[:3]), steps.dequantised(*steps.inputs[3:6])]
    steps.add("QuantizeLinear", [steps.layer("MatMul", factors), *steps.inputs[6:8]])
    return steps.finished()


def _integer_convolution(node: onnx.NodeProto) -> Nodes:
    steps = _Lowering(node)
    image, weight, image_zero, weight_zero = steps.inputs[:4]
    steps.layer("Conv", [steps.dequantised(image, "", image_zero), steps.per_filter(weight, "", weight_zero)])
    return steps.finished()


def _integer_product(node: onnx.NodeProto) -> Nodes:
    steps = _Lowering(node)
    a, b, a_zero, b_zero = steps.inputs[:4]
    steps.layer("MatMul", [steps.dequantised(a, "", a_zero), steps.dequantised(b, "", b_zero)])
    return steps.finished()


LOWERED: dict[str, Callable[[onnx.NodeProto], Nodes]] = {
    "ConvInteger": _integer_convolution,
    "MatMulInteger": _integer_product,
    "QLinearConv": _quantised_convolution,
    "QLinearMatMul": _quantised_product,
}
