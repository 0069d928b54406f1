"""Which layers to prune: those where zeros buy time."""

from dataclasses import dataclass, field

from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.methods.counting import output_shapes
from edgekit.methods.pattern.library import TAPS
from edgekit.methods.pattern.reconstruction import Layer, is_plain
from edgekit.models.head import run_layers
from edgekit.models.tensors import Inputs

# With fewer multiply-adds than this for each value read or written, a layer's time goes into moving the values.
LEAST_INTENSITY = 12
# A vector's lanes hold different pixels, so on a smaller image most of them are idle.
FEWEST_PIXELS = 4
LARGEST_STRIDE = 2


@dataclass(frozen=True)
class Choice:
    """`patterned` (3x3) and `pointwise` (1x1 and linear) give each layer's number of kernels, in running order."""

    last: str
    patterned: dict[str, int] = field(default_factory=dict)
    pointwise: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    multiply_adds_of_kernel: dict[str, int] = field(default_factory=dict)

    @property
    def kernels(self) -> dict[str, int]:
        return self.patterned | self.pointwise

    @property
    def pointwise_share(self) -> float:
        """Of these layers' multiply-adds, before pruning."""
        work = {name: count * self.multiply_adds_of_kernel[name] for name, count in self.kernels.items()}
        of_pointwise = sum(work[name] for name in self.pointwise)
        return of_pointwise / max(1, of_pointwise + sum(work[name] for name in self.patterned) * 9 / TAPS)


def choose_layers(model: nn.Module, example: Inputs, with_pointwise: bool) -> Choice:
    if not (choice := find_layers(model, example, with_pointwise)).kernels:
        raise EdgekitError(
            "pattern pruning needs ungrouped 3x3 convolutions after the first, and this model has none that would gain"
            + (", nor any such 1x1 or linear layer" if with_pointwise else "; --sparsity prunes 1x1 and linear layers")
        )
    return choice


def find_layers(model: nn.Module, example: Inputs, with_pointwise: bool) -> Choice:
    layers, pixels = run_layers(model, example)[0], _output_pixels(model, example)
    stem = next((layer for layer in layers.values() if isinstance(layer, nn.Conv2d)), None)
    choice = Choice(next(reversed(layers), ""))
    by_size = {(3, 3): choice.patterned} | ({(1, 1): choice.pointwise} if with_pointwise else {})
    for name, layer in layers.items():
        size = tuple(layer.weight.shape[2:]) or (1, 1)
        if layer is stem or size not in by_size:
            continue
        # On one row, a linear layer is a classifier's head or a gate.
        if layer.groups > 1 if isinstance(layer, nn.Conv2d) else pixels[layer] < FEWEST_PIXELS:
            continue
        if name == choice.last and size == (1, 1):
            choice.skipped[name] = "it gives the class scores"
        elif reason := why_no_gain(layer, pixels[layer]):
            choice.skipped[name] = reason
        elif is_plain(layer):
            by_size[size][name] = layer.weight.shape[:2].numel()
            choice.multiply_adds_of_kernel[name] = pixels[layer] * min(TAPS, layer.weight[0, 0].numel())
        elif isinstance(layer, nn.Linear):
            choice.skipped[name] = "it is not a plain linear layer"
        else:
            raise EdgekitError(f"cannot prune {name}, a {type(layer).__name__}: it is not a plain convolution")
    return choice


def why_no_gain(layer: Layer, pixels: int) -> str | None:
    is_pointwise = layer.weight[0, 0].numel() == 1
    if isinstance(layer, nn.Conv2d) and (
        max(layer.stride) > LARGEST_STRIDE or (max(layer.dilation) > 1 and not is_pointwise)
    ):
        return "edgekit does not prune a layer with its stride or dilation"
    if is_pointwise and pixels < FEWEST_PIXELS:
        return "its image is too small to fill a vector"
    if is_pointwise and layer.weight.numel() < LEAST_INTENSITY * sum(layer.weight.shape[:2]):
        return "it is so narrow that its time goes into reading and writing"
    return None


def _output_pixels(model: nn.Module, example: Inputs) -> dict[nn.Module, int]:
    """Or tokens, for a batch of one."""
    shapes = output_shapes(model, example)
    return {layer: (shape[-2:] if isinstance(layer, nn.Conv2d) else shape[:-1]).numel() for layer, shape in shapes}
