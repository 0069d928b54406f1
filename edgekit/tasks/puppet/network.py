"""A Puppet-CNN. Its state is a stack of kernels, channel-last: filter, row, column, channel."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d

from edgekit.tasks.puppet.backbones import Classifier, Conv, Shape, backbone_shape
from edgekit.tasks.puppet.settings import FEWEST_LAYERS, PuppetSettings

# A product of two numbers below this prime is exact in fp32, so every runtime makes the same first state.
MODULUS = 4093
# How much of each tap's neighbours the first state has.
SMOOTHING = 0.3
# The first state's root mean square in steps, and how far it lies above and below that at the outer levels.
FIRST_STATE_STEPS, SCALE_SPREAD = 1.5, 0.25
DEPTHWISE_NOISE = 0.3


@dataclass(frozen=True)
class Level:
    """`scale` is the first state's, and `step` is Euler's."""

    shape: Shape
    scale: float

    @property
    def step(self) -> float:
        return 1 / len(self.shape)


def make_levels(options: PuppetSettings) -> list[Level]:
    """The two maps from complexity. Each level has a layer more than the one before, and a larger first state.

    The generator's batch norm ignores a state's size. So with a first state in proportion to the step, all depths pass
    through the same kernels, and can learn from each other's images.
    """
    middle, adapts_depth = options.levels // 2, options.adapt_depth and options.backbone == "plain"
    fewest = options.depth - middle if options.depth else FEWEST_LAYERS
    levels = []
    for number in range(options.levels) if adapts_depth or options.adapt_parameters else [middle]:
        shape = backbone_shape(options.backbone, options.width, fewest, number if adapts_depth else middle)
        spread = SCALE_SPREAD * (number - middle) / max(middle, 1) * options.adapt_parameters
        levels.append(Level(shape, FIRST_STATE_STEPS * (1 + spread) / len(shape)))
    return levels


class Generator(nn.Module):
    """The state's derivative.

    Its batch norm always takes the statistics of the state in hand. They differ at each step, and need no image.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.pointwise = nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width, track_running_stats=False)
        with torch.no_grad():
            self.depthwise.weight.mul_(DEPTHWISE_NOISE)[:, 0, 1, 1] = 1

    def forward(self, state: Tensor) -> Tensor:
        mixed = self.pointwise(self.depthwise(state.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return torch.tanh(self.norm(mixed.flatten(0, 2))).view_as(state)


class Puppet(Classifier):
    filter_seeds: Tensor
    tap_seeds: Tensor

    def __init__(self, options: PuppetSettings, classes: int) -> None:
        levels, width = make_levels(options), options.width
        super().__init__([level.shape for level in levels], classes)
        self.levels, self.width, self.generator = levels, width, Generator(width)
        self.middle = len(levels) // 2
        self.register_buffer("filter_seeds", torch.randperm(MODULUS - 1)[:width].float().view(-1, 1, 1, 1) + 1)
        self.register_buffer("tap_seeds", torch.randint(1, MODULUS, (1, 3, 3, width)).float())

    def matrices(self) -> list[Tensor]:
        return [self.generator.pointwise.weight]

    def states(self, level: Level) -> Iterator[Tensor]:
        state = self.first_state(level)
        for _ in level.shape:
            state = state.add(self.generator(state), alpha=level.step)
            yield state

    def kernels(self, network: int) -> list[Tensor]:
        level = self.levels[network]
        return [pooled(state, conv) for conv, state in zip(level.shape, self.states(level), strict=True)]

    def first_state(self, level: Level) -> Tensor:
        """Noise in closed form. A constant would make the filters alike, and a stored state would outweigh the rest."""
        centred = (self.filter_seeds * self.tap_seeds).remainder_(MODULUS).sub_(MODULUS / 2)
        with torch.autocast(centred.device.type, enabled=False):
            return ((smoothing_matrix() * level.scale).to(centred.device) @ centred.flatten(1, 2)).view_as(centred)


def smoothing_matrix() -> Tensor:
    """Mixes a kernel's nine taps, and takes remainders that are spread evenly about zero to a variance of one."""
    line = torch.tensor([[1, SMOOTHING, 0], [SMOOTHING, 1, SMOOTHING], [0, SMOOTHING, 1]])
    return nn.functional.normalize(torch.kron(line, line)) * 12**0.5 / MODULUS


def pooled(state: Tensor, conv: Conv) -> Tensor:
    """Adaptive average pooling to the layer's kernel, in PyTorch's order."""
    for axis, size in enumerate((conv.filters, conv.side, conv.side, conv.channels)):
        if state.shape[axis] % size:
            last = state.movedim(axis, -1)
            state = adaptive_avg_pool1d(last.flatten(0, 2), size).unflatten(0, last.shape[:3]).movedim(-1, axis)
        elif state.shape[axis] > size:
            state = state.unflatten(axis, (size, -1)).mean(axis + 1)
    return state.permute(0, 3, 1, 2)
