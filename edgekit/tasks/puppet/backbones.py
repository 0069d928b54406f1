"""The shapes of the networks that a Puppet-CNN's generator fills, and a conventional CNN of any of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, conv2d, max_pool2d

from edgekit.tasks.puppet.settings import Backbone

# Each layer's filters, in eighths of the width. A max-pool comes between stages.
_STAGES = {
    "alexnet": [[1], [3], [6, 4, 4]],
    "vgg": [[1, 1], [2, 2], [4, 4, 4], [8, 8, 8], [8, 8, 8]],
}
_RESNET_EIGHTHS, _RESNET_BLOCKS = (1, 2, 4, 8), 2


@dataclass(frozen=True)
class Conv:
    """A convolution and its batch norm. `source` and `adds` count results: 0 is the image, and 1 the first layer's."""

    name: str
    channels: int
    filters: int
    source: int
    side: int = 3
    stride: int = 1
    pools_first: bool = False
    adds: int | None = None
    has_relu: bool = True


Shape = Sequence[Conv]


def backbone_shape(backbone: Backbone, width: int, depth: int, more: int) -> Shape:
    """The plain backbone spreads `depth` layers evenly over four stages, and has `more` at its end."""
    if backbone == "resnet":
        return _resnet(width // 8)
    plain = [[1 << stage] * len(range(stage, depth, 4)) for stage in range(4)]
    plain[-1] += [8] * more
    shape, channels = list[Conv](), 3
    for stage, eighths in enumerate(_STAGES.get(backbone, plain)):
        for position, filters in enumerate(eighth * width // 8 for eighth in eighths):
            name = f"conv{stage + 1}_{position + 1}"
            shape.append(Conv(name, channels, filters, len(shape), pools_first=stage > 0 and position == 0))
            channels = filters
    return shape


def _resnet(eighth: int) -> Shape:
    shape = [Conv("conv1", 3, eighth, 0)]
    for stage, eighths in enumerate(_RESNET_EIGHTHS, 1):
        for block in range(_RESNET_BLOCKS):
            name, channels, filters = f"layer{stage}_{block}", shape[-1].filters, eighths * eighth
            source = shortcut = len(shape)
            stride = filters // channels
            if stride > 1:
                shape.append(Conv(f"{name}_shortcut", channels, filters, source, 1, stride, has_relu=False))
                shortcut = len(shape)
            shape.append(Conv(f"{name}_conv1", channels, filters, source, stride=stride))
            shape.append(Conv(f"{name}_conv2", filters, filters, len(shape), adds=shortcut))
    return shape


def total_stride(shape: Shape) -> int:
    return math.prod(conv.stride * (1 + conv.pools_first) for conv in shape if conv.side > 1)


class Classifier(nn.Module):
    """All of one or more networks but their kernels, which a subclass supplies.

    Layers of one name share batch norm's scale and shift. Its statistics are each network's own.
    """

    def __init__(self, shapes: Sequence[Shape], classes: int) -> None:
        super().__init__()
        self.shapes = shapes
        filters = {conv.name: conv.filters for shape in shapes for conv in shape}
        self.scales = nn.ParameterDict({name: torch.ones(count) for name, count in filters.items()})
        self.shifts = nn.ParameterDict({name: torch.zeros(count) for name, count in filters.items()})
        self.norms = nn.ModuleList(nn.BatchNorm2d(conv.filters, affine=False) for shape in shapes for conv in shape)
        self.fc = nn.Linear(shapes[0][-1].filters, classes)

    def kernels(self, network: int) -> list[Tensor]:
        raise NotImplementedError

    def matrices(self) -> list[Tensor]:
        """Those that Muon trains."""
        raise NotImplementedError

    def finish_weights(self) -> None:
        """Comes after training, and before batch norm's statistics are measured."""

    def norms_of(self, network: int) -> list[nn.BatchNorm2d]:
        start = sum(map(len, self.shapes[:network]))
        return [norm for norm in self.norms if isinstance(norm, nn.BatchNorm2d)][start:][: len(self.shapes[network])]

    def forward(self, images: Tensor, network: int = 0, kernels: Sequence[Tensor] = (), dropout: float = 0) -> Tensor:
        """`kernels` saves making them again. `dropout` applies where the image is halved."""
        results = [images]
        for conv, kernel, norm in zip(
            self.shapes[network], kernels or self.kernels(network), self.norms_of(network), strict=True
        ):
            given = max_pool2d(results[conv.source], 2) if conv.pools_first else results[conv.source]
            if dropout and (conv.pools_first or conv.stride > 1):
                given = nn.functional.dropout(given, dropout)
            result = batch_norm(
                _convolve(given, kernel, conv),
                norm.running_mean,
                norm.running_var,
                self.scales[conv.name],
                self.shifts[conv.name],
                self.training,
                norm.momentum or 0.0,
                norm.eps,
            )
            result = result if conv.adds is None else result + results[conv.adds]
            results.append(result.relu_() if conv.has_relu else result)
        scores: Tensor = self.fc(results[-1].mean((2, 3)))
        return scores


def _convolve(images: Tensor, kernel: Tensor, conv: Conv) -> Tensor:
    if conv.side == 1:
        # PyTorch's CPU backward pass of a narrow, strided 1x1 convolution writes out of bounds.
        return conv2d(images[..., :: conv.stride, :: conv.stride], kernel)
    return conv2d(images, kernel, None, conv.stride, conv.side // 2)


def random_matrices(shape: Shape) -> nn.ParameterList:
    """Stored kernels, with a channel-last row for each filter."""
    fans = [(conv.filters, conv.side**2 * conv.channels) for conv in shape]
    return nn.ParameterList(torch.randn(filters, fan) * (2 / fan) ** 0.5 for filters, fan in fans)


def as_kernels(matrices: Iterable[Tensor], shape: Shape) -> list[Tensor]:
    return [
        matrix.view(conv.filters, conv.side, conv.side, -1).permute(0, 3, 1, 2)
        for conv, matrix in zip(shape, matrices, strict=True)
    ]


class Conventional(Classifier):
    """Stores its kernels."""

    def __init__(self, shape: Shape, classes: int) -> None:
        super().__init__([shape], classes)
        self.weights = random_matrices(shape)

    def kernels(self, network: int) -> list[Tensor]:
        return as_kernels(self.weights, self.shapes[0])

    def matrices(self) -> list[Tensor]:
        return list(self.weights)
