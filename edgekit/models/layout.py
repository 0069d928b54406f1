"""The order in which a model's convolution weights, and so its activations, lie in memory."""

import copy

import torch
from torch import Tensor, nn

from edgekit.models.tensors import is_image


def store_weights_as(model: nn.Module, layout: torch.memory_format) -> None:
    for tensor in model.parameters():
        if tensor.dim() == 4:
            tensor.data = tensor.data.clone(memory_format=layout)


def fastest_layout(model: nn.Module, *example: Tensor) -> torch.memory_format:
    """Channel-last trains faster, but breaks models that flatten with `view`."""
    trial = copy.deepcopy(model).eval()
    store_weights_as(trial, torch.channels_last)
    try:
        with torch.no_grad():
            pairs = [torch.cat([tensor, tensor]) for tensor in example]
            trial(*(pair.clone(memory_format=torch.channels_last) if is_image(pair) else pair for pair in pairs))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last


def to_channel_first(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format) if is_image(images) else images
