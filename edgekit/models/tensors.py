"""What any model takes and gives: one tensor or several."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

Inputs = Tensor | tuple[Tensor, ...]
_SHARE_OF_DIFFERENCE = 0.05


def tensors_in(nested: object) -> tuple[Tensor, ...]:
    """Out of tuples, lists and dicts, in order."""
    return tuple(leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor))


def is_image(tensor: Tensor) -> bool:
    """Such an input is channel-first in PyTorch and ONNX, and channel-last in TFLite."""
    return tensor.dim() == 4 and tensor.is_floating_point()


def to_channel_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format) if is_image(tensor) else tensor


def is_alike(found: Tensor, expected: Tensor, halves: Sequence[Tensor]) -> bool:
    """Values in the wrong place differ by as much as a batch's two `halves` do, and rounding by far less."""

    def distance(a: Tensor, b: Tensor) -> float:
        return float((a.float() - b.float()).nan_to_num(0, 0, 0).abs().sum())

    return found.shape == expected.shape and distance(found, expected) <= _SHARE_OF_DIFFERENCE * distance(*halves)
