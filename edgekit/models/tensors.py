"""What any model takes and gives: one tensor or several."""

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

Inputs = Tensor | tuple[Tensor, ...]


def tensors_in(nested: object) -> tuple[Tensor, ...]:
    """Out of tuples, lists and dicts, in order."""
    return tuple(leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor))


def is_image(tensor: Tensor) -> bool:
    """Such an input is channel-first in PyTorch and ONNX, and channel-last in TFLite."""
    return tensor.dim() == 4 and tensor.is_floating_point()


def to_channel_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format) if is_image(tensor) else tensor
