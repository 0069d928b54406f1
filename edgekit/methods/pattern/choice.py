"""Which layers to prune: those where zeros buy time."""

from contextlib import ExitStack
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError
from edgekit.methods.pattern.library import TAPS
from edgekit.methods.pattern.reconstruction import is_plain_convolution
from edgekit.models.head import run_layers
from edgekit.models.tensors import Inputs, tensors_in

# With fewer multiply-adds than this for each value read or written, a layer's time goes into moving the values.
LEAST_INTENSITY = 12
# A vector's lanes hold different pixels, so on a smaller image most of them are idle.
FEWEST_PIXELS = 4
LARGEST_STRIDE = 2


@dataclass(frozen=True)
class Choice:
    """`patterned` (3x3) and `pointwise` (1x1) give each layer's number of kernels, in running order."""

    last: str
    patterned: dict[str, int] = field(default_factory=dict)
    pointwise: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    multiply_adds_of_kernel: dict[str, int] = field(default_factory=dict)

    @property
    def kernels(self) -> dict[str, int]:
        return self.patterned | self.pointwise


def choose_layers(model: nn.Module, example: Inputs, with_pointwise: bool) -> Choice:
    layers = run_layers(model, example)[0]
    convolutions = {name: layer for name, layer in layers.items() if isinstance(layer, nn.Conv2d)}
    pixels = _output_pixels(model, example)
    choice = Choice(next(reversed(layers), ""))
    by_size = {(3, 3): choice.patterned} | ({(1, 1): choice.pointwise} if with_pointwise else {})
    for name, conv in list(convolutions.items())[1:]:
        if conv.groups > 1 or conv.kernel_size not in by_size:
            continue
        if name == choice.last and conv.kernel_size == (1, 1):
            choice.skipped[name] = "it gives the class scores"
        elif reason := why_no_gain(conv, pixels[conv]):
            choice.skipped[name] = reason
        elif is_plain_convolution(conv):
            by_size[conv.kernel_size][name] = conv.in_channels * conv.out_channels
            choice.multiply_adds_of_kernel[name] = pixels[conv] * min(TAPS, conv.weight[0, 0].numel())
        else:
            raise EdgekitError(f"cannot prune {name}, a {type(conv).__name__}: it is not a plain convolution")
    if not choice.patterned and not choice.pointwise:
        raise EdgekitError(
            "pattern pruning needs ungrouped 3x3 convolutions after the first, and this model has none that would gain"
            + (", nor any such 1x1 layer" if with_pointwise else "; --sparsity prunes 1x1 layers")
        )
    return choice


def why_no_gain(conv: nn.Conv2d, pixels: int) -> str | None:
    if max(conv.stride) > LARGEST_STRIDE or (max(conv.dilation) > 1 and conv.kernel_size != (1, 1)):
        return "the GPU has no kernel for its stride or dilation"
    if conv.kernel_size == (1, 1) and pixels < FEWEST_PIXELS:
        return "its image is too small to fill a vector"
    if conv.kernel_size == (1, 1) and conv.weight.numel() < LEAST_INTENSITY * (conv.in_channels + conv.out_channels):
        return "it is so narrow that its time goes into reading and writing"
    return None


def _output_pixels(model: nn.Module, example: Inputs) -> dict[nn.Module, int]:
    pixels: dict[nn.Module, int] = {}

    def record(conv: nn.Module, args: object, output: Tensor) -> None:
        pixels[conv] = output.shape[-2] * output.shape[-1]

    with ExitStack() as hooks, torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(record))
        model.eval()(*tensors_in(example))
    return pixels
