"""A Puppet-CNN. Its state is a stack of kernels, channel-last: filter, row, column, channel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d

from edgekit.core.errors import EdgekitError
from edgekit.tasks.puppet.backbones import Classifier, Conv, Shape, as_kernels, backbone_shape, random_matrices
from edgekit.tasks.puppet.settings import FEWEST_LAYERS, PuppetSettings

# A product of two numbers below this prime is exact in fp32, so every runtime makes the same first state.
MODULUS = 4093
# How much of each tap's neighbours the first state has.
SMOOTHING = 0.3
# The first state's root mean square in steps, and how far it lies above and below that at the outer levels.
FIRST_STATE_STEPS, SCALE_SPREAD = 1.5, 0.25
# The generator cannot unlearn noise, and needs little of it for the layers that follow stored ones.
FAINT_NOISE_STEPS = 0.2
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
    levels, steps = [], FAINT_NOISE_STEPS if options.stored_layers and not options.rank else FIRST_STATE_STEPS
    for number in range(options.levels) if adapts_depth or options.adapt_parameters else [middle]:
        shape = backbone_shape(options.backbone, options.width, fewest, number if adapts_depth else middle)
        spread = SCALE_SPREAD * (number - middle) / max(middle, 1) * options.adapt_parameters
        if options.stored_layers >= len(shape):
            raise EdgekitError(f"--stored-layers must leave one of the first level's {len(shape)} layers to generate")
        levels.append(Level(shape, steps * (1 + spread) / len(shape)))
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
        return torch.tanh(self.norm(self._mixed(state))).view_as(state)

    def normalisation(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The gains and shifts that batch norm comes to on this state."""
        variance, mean = torch.var_mean(self._mixed(state), 0, correction=0)
        gains = self.norm.weight * (variance + self.norm.eps).rsqrt()
        return gains, self.norm.bias - gains * mean

    def _mixed(self, state: Tensor) -> Tensor:
        mixed: Tensor = self.pointwise(self.depthwise(state.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return mixed.flatten(0, 2)


class Puppet(Classifier):
    filter_seeds: Tensor
    tap_seeds: Tensor

    def __init__(self, options: PuppetSettings, classes: int) -> None:
        levels, width = make_levels(options), options.width
        super().__init__([level.shape for level in levels], classes)
        self.levels, self.width, self.generator = levels, width, Generator(width)
        self.middle, self.rank = len(levels) // 2, options.rank
        if self.rank:
            self.filter_factors = nn.Parameter(torch.randn(width, self.rank))
            self.tap_factors = nn.Parameter(torch.randn(9 * width, self.rank))
        else:
            self.register_buffer("filter_seeds", torch.randperm(MODULUS - 1)[:width].float().view(-1, 1, 1, 1) + 1)
            self.register_buffer("tap_seeds", torch.randint(1, MODULUS, (1, 3, 3, width)).float())
        self.stored = random_matrices(levels[0].shape[: options.stored_layers])

    def matrices(self) -> list[Tensor]:
        factors = [self.filter_factors, self.tap_factors] if self.rank else []
        return [self.generator.pointwise.weight, *self.stored, *factors]

    @torch.no_grad()
    def finish_weights(self) -> None:
        """So that the files can store them in half the space, and still be exact."""
        for matrix in self.matrices():
            matrix.copy_(matrix.half())

    def stored_kernels(self) -> list[Tensor]:
        return as_kernels(self.stored, self.shapes[0][: len(self.stored)])

    def generated(self, level: Level) -> Shape:
        return level.shape[len(self.stored) :]

    def states(self, level: Level) -> Iterator[Tensor]:
        state = self.first_state(level)
        for _ in self.generated(level):
            state = state.add(self.generator(state), alpha=level.step)
            yield state

    def normalisations(self, level: Level) -> list[tuple[Tensor, Tensor]]:
        """The generator's, at each step."""
        return [*map(self.generator.normalisation, [self.first_state(level), *self.states(level)][:-1])]

    def kernels(self, network: int) -> list[Tensor]:
        level = self.levels[network]
        return [*self.stored_kernels(), *map(pooled, self.states(level), self.generated(level))]

    def first_factor(self, level: Level) -> float:
        """What gives the first state the level's scale."""
        return level.scale / math.sqrt(self.rank or 1)

    def first_state(self, level: Level) -> Tensor:
        """Of low rank, or noise in closed form. A constant would make the filters alike, and a whole one be large."""
        if self.rank:
            product = (self.filter_factors * self.first_factor(level)) @ self.tap_factors.T
            return product.float().view(self.width, 3, 3, self.width)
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
