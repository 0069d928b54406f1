"""Estimates a model's time with zeros in it, from what the runtime says of each layer."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import nn

from edgekit.methods.counting import output_shapes
from edgekit.models.tensors import Inputs
from edgekit.runtime.costs import LayerShape, layer_costs


class LayerTimes:
    """In the runtime's own unit. `dense` is the whole model's on XNNPACK. Only convolutions and linear layers count."""

    def __init__(self, model: nn.Module, example: Inputs, int8: bool, block: int = 1) -> None:
        names, self._int8, self._block = {layer: name for name, layer in model.named_modules()}, int8, block
        self.shapes = defaultdict[str, list[LayerShape]](list)
        for layer, output in output_shapes(model, example):
            self.shapes[names[layer]].append(_shape_of(layer, output))
        self.dense = sum(map(self.stock, self.shapes))

    def stock(self, name: str) -> float:
        return sum(layer_costs(shape, self._int8).xnnpack for shape in self.shapes[name])

    def layer(self, name: str, kept: float = 1) -> float:
        """With that share of its weights, in patterns if it is 3x3. The delegate takes it only if that is faster."""
        return sum(
            min(layer_costs(shape, self._int8, kept, kept < 1 and shape.kernel_width == 3, self._block))
            for shape in self.shapes[name]
        )

    def total(self, kept: Mapping[str, float]) -> float:
        """The delegate takes dense layers only for the sake of sparse ones."""
        if all(share == 1 for share in kept.values()):
            return self.dense
        return sum(self.layer(name, kept.get(name, 1)) for name in self.shapes)

    def speed_up(self, kept: Mapping[str, float]) -> float:
        return self.dense / self.total(kept) if self.shapes else 1


def _shape_of(layer: nn.Conv2d | nn.Linear, output: torch.Size) -> LayerShape:
    if isinstance(layer, nn.Linear):
        return LayerShape(1, output[:-1].numel(), layer.weight.shape[1], len(layer.weight))
    (filters, channels, rows, columns), steps = layer.weight.shape, (max(layer.stride), max(layer.dilation))
    return LayerShape(output[-2], output[-1], channels * layer.groups, filters, layer.groups, rows, columns, *steps)
