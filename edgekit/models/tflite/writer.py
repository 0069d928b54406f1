"""Writes the ONNX graph of a TFLite one.

A tensor of rank four may be wanted as TFLite has it, or channel-first. It is transposed only where an op needs the
other layout, so that a convolution network is channel-first throughout.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgekit.models.onnx.layers import dotted
from edgekit.models.onnx.ops.table import Array

TO_CHANNEL_FIRST, TO_CHANNEL_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def value_name(tensor: int) -> str:
    """In the layout in which its op gives it."""
    return f"tensor/{tensor}"


def node_name(tensor: int) -> str:
    """Of the node with the weights, in the op that writes this tensor."""
    return f"weighted/{tensor}"


class OnnxWriter:
    """`values` has what each tensor held in one run. Those that are not `computed` are constants."""

    def __init__(self, values: Mapping[int, Array], computed: set[int], names: Sequence[str]) -> None:
        self.values, self.computed, self._names = values, computed, names
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self._forms: dict[tuple[int, bool], str] = {}
        self._channel_first: set[int] = set()

    def shape(self, tensor: int) -> list[int]:
        return list(self.values[tensor].shape)

    def stored(self, tensor: int) -> Array:
        if tensor in self.computed:
            raise ValueError("it computes weights or sizes from its input")
        return self.values[tensor]

    def is_channel_first(self, *tensors: int) -> bool:
        """Whether any of them comes so."""
        return not self._channel_first.isdisjoint(tensors)

    def get(self, tensor: int, channel_first: bool = False) -> str:
        """Channel-first, a tensor of a lower rank is first broadcast to four."""
        shape = [1] * (4 - len(self.shape(tensor))) + self.shape(tensor)
        if tensor not in self.computed:
            values = self.values[tensor]
            return self.constant(values.reshape(shape).transpose(TO_CHANNEL_FIRST) if channel_first else values)
        if (tensor, channel_first) not in self._forms:
            other = self._forms[tensor, not channel_first]
            if shape != self.shape(tensor):
                other = self.node("Reshape", other, self.integers(*shape))
            order = TO_CHANNEL_FIRST if channel_first else TO_CHANNEL_LAST
            self._forms[tensor, channel_first] = self.node("Transpose", other, perm=order)
        return self._forms[tensor, channel_first]

    def put(self, tensor: int, value: str, channel_first: bool = False) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [value_name(tensor)]))
        self._forms[tensor, channel_first] = value_name(tensor)
        self._channel_first.update([tensor] * channel_first)

    def constant(self, values: Array, name: str = "") -> str:
        name = name or f"constant/{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(np.array(values), name)
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def number(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def weights(self, values: Array, output: int) -> str:
        """Their layer gets the name of the op's output."""
        layer = dotted(self._names[output].partition(";")[0]) or f"layer{output}"
        return self.constant(values, f"{layer}{f'_{output}' * (f'{layer}.weight' in self.constants)}.weight")

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output := f"value/{len(self.nodes)}"], **attributes))
        return output
