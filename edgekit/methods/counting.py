"""How far a model is pruned, counted from its weights."""

from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn

from edgekit.bundle.manifest import Compression


def measure_compression(model: nn.Module, pruned: Mapping[str, Tensor], **details: Any) -> Compression:
    """`pruned` holds the weights of the layers that the method took, by layer name."""
    return Compression(
        rate=_rate(pruned.values()),
        whole_model_rate=_rate(list(model.parameters())),
        layers={name: 1 - int(weight.count_nonzero()) / weight.numel() for name, weight in pruned.items()},
        details=details,
    )


def _rate(tensors: Collection[Tensor]) -> float:
    return sum(tensor.numel() for tensor in tensors) / max(1, sum(int(tensor.count_nonzero()) for tensor in tensors))
