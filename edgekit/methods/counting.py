"""Counts a model's work, and how far it is pruned."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression
from edgekit.models.tensors import Inputs, tensors_in


def measure_compression(
    model: nn.Module, pruned: Mapping[str, Tensor], pointwise: Mapping[str, Tensor] | None = None, **details: Any
) -> Compression:
    """`pruned` and `pointwise` hold the weights of the 3x3 and the 1x1 layers that the method took, by layer name."""
    pointwise = pointwise or {}
    return Compression(
        rate=_rate((pruned or pointwise).values()),
        sparsity=1 - 1 / _rate(pointwise.values()) if pointwise else None,
        whole_model_rate=_rate(list(model.parameters())),
        layers={name: 1 - int(w.count_nonzero()) / w.numel() for name, w in {**pruned, **pointwise}.items()},
        details=details,
    )


def output_shapes(model: nn.Module, example: Inputs) -> list[tuple[nn.Conv2d | nn.Linear, torch.Size]]:
    """For each run of a convolution or a linear layer."""
    shapes = []

    def record(layer: nn.Conv2d | nn.Linear, args: object, output: Tensor) -> None:
        shapes.append((layer, output.shape))

    with ExitStack() as hooks, torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                hooks.enter_context(layer.register_forward_hook(record))
        model.eval()(*tensors_in(example))
    return shapes


def layer_sizes(model: nn.Module, example: Inputs) -> list[tuple[int, int]]:
    """For each of those runs, its outputs and its multiply-adds."""
    return [(shape.numel(), shape.numel() * layer.weight[0].numel()) for layer, shape in output_shapes(model, example)]


def multiply_adds(model: nn.Module, example: Inputs) -> int:
    return sum(work for _, work in layer_sizes(model, example))


def _rate(tensors: Collection[Tensor]) -> float:
    return max(1, sum(tensor.numel() for tensor in tensors)) / max(
        1, sum(int(tensor.count_nonzero()) for tensor in tensors)
    )
