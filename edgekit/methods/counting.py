"""How far a model is pruned, counted from its weights."""

from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn

from edgekit.bundle.manifest import Compression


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


def _rate(tensors: Collection[Tensor]) -> float:
    return sum(tensor.numel() for tensor in tensors) / max(1, sum(int(tensor.count_nonzero()) for tensor in tensors))
