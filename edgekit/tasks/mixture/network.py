"""A convolutional neural mixture (Ruiz and Verbeek, arXiv 1908.06694). grid.py defines the words."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate

from edgekit.tasks.mixture.grid import Grid, Network

TEMPERATURE = 2
# Keeps every probability short of 0 and 1.
LARGEST_LOGIT = 6
# Shifts start at zero, where the training loop would hardly move them.
LOGITS_PER_SHIFT = 10


def mixing_weights(choices: Tensor, network: Network) -> Tensor:
    """What is left of each block in its target, after each later block has taken its `choices` share."""
    kept = torch.zeros_like(choices, dtype=torch.bool)
    kept[tuple(zip(*network.blocks, strict=True))] = True
    taken = choices * kept
    left = torch.cat([(1 - taken[1:]).flip(0).cumprod(0).flip(0), torch.ones_like(taken[:1])])
    is_earliest = kept & (kept.cumsum(0) == 1)
    return torch.where(is_earliest, 1, taken) * left


def enlarge(features: Tensor, factor: int = 2) -> Tensor:
    enlarged: Tensor = interpolate(features, scale_factor=factor, mode="bilinear")
    return enlarged


class Convolution(nn.Module):
    """3x3. Its weights are a matrix, with a channel-last row for each filter, since Muon takes nothing else."""

    def __init__(self, channels: int, filters: int, stride: int = 1) -> None:
        super().__init__()
        self.stride, self.matrix = stride, nn.Parameter(torch.randn(filters, 9 * channels) / (9 * channels) ** 0.5)

    def kernels(self) -> Tensor:
        return self.matrix.view(len(self.matrix), 3, 3, -1).permute(0, 3, 1, 2)

    def forward(self, features: Tensor) -> Tensor:
        return conv2d(features, self.kernels(), None, self.stride, 1)


class Node(nn.Module):
    """`blocks` has the 1x1 weights of all the blocks that lead here, side by side."""

    owners: Tensor

    def __init__(self, grid: Grid, number: int) -> None:
        super().__init__()
        channels, widths = grid.channels(number), torch.tensor([grid.feature_channels(n) for n in range(number)])
        self.register_buffer("owners", torch.arange(number).repeat_interleave(widths), persistent=False)
        self.blocks = nn.Parameter(torch.randn(channels, int(widths.sum())) / widths[self.owners].sqrt())
        self.norm = nn.BatchNorm2d(channels)
        self.squeeze = Convolution(channels, grid.feature_channels(number))
        self.feature_norm = nn.BatchNorm2d(grid.feature_channels(number), affine=False)

    def columns(self, sources: Sequence[int]) -> Tensor:
        return torch.isin(self.owners, torch.tensor(sources, device=self.owners.device))


class Mixture(nn.Module):
    def __init__(self, grid: Grid, sampling: bool = True) -> None:
        super().__init__()
        self.grid, self.sampling, self.whole = grid, sampling, Network.whole(grid.exits[-1])
        self.stem = nn.ModuleList(Convolution(*shape) for shape in grid.stem)
        self.stem_norms = nn.ModuleList(nn.BatchNorm2d(filters) for _, filters, _ in grid.stem)
        self.feature_norm = nn.BatchNorm2d(grid.width, affine=False)
        self.nodes = nn.ModuleDict({str(number): Node(grid, number) for number in self.whole.sources})
        self.heads = nn.ModuleDict({str(end): nn.Conv2d(grid.channels(end), grid.classes, 1) for end in grid.exits})
        self.shifts = nn.Parameter(torch.zeros(self.whole.end + 1, self.whole.end + 1))

    def node(self, number: int) -> Node:
        node = self.nodes[str(number)]
        assert isinstance(node, Node)
        return node

    def matrices(self) -> list[Tensor]:
        """The weights whose size a batch norm undoes."""
        return [tensor for name, tensor in self.named_parameters() if name.endswith(("matrix", "blocks"))]

    def probabilities(self) -> Tensor:
        """By source and target."""
        return self._logits().sigmoid()

    def forward(self, images: Tensor, network: Network | None = None) -> Tensor:
        """Class scores: for each image, or for each of its pixels."""
        network = network or self.whole
        scores = self.at_exits(images, network, [network.end])[0]
        return enlarge(scores, 1 << self.grid.halvings) if self.grid.segments else scores

    def at_exits(self, images: Tensor, network: Network, ends: Sequence[int]) -> list[Tensor]:
        """A mask's scores are at the finest scale."""
        for convolution, norm in zip(self.stem, self.stem_norms, strict=True):
            images = norm(convolution(images)).relu_()
        features, scores = {(0, 0): self.feature_norm(images)}, []
        weights = mixing_weights(self._choices(), network)
        for number, sources in network.sources.items():
            node = self.node(number)
            activations = node.norm(self._sum_blocks(number, sources, weights[:, number], features)).relu_()
            if number in ends:
                head = self.heads[str(number)]
                scores.append(
                    head(activations) if self.grid.segments else head(activations.mean((2, 3), True)).flatten(1)
                )
            if number != network.end:
                features[number, self.grid.scale(number)] = node.feature_norm(node.squeeze(activations).relu_())
        return scores

    def _logits(self) -> Tensor:
        """With no shifts, the blocks into a node weigh the same."""
        sources = torch.arange(len(self.shifts), device=self.shifts.device).clamp_min(1)
        return (self.shifts * LOGITS_PER_SHIFT - sources.log()[:, None]).clamp(-LARGEST_LOGIT, LARGEST_LOGIT)

    def _choices(self) -> Tensor:
        """One concrete sample for the whole batch, whose median is the probability."""
        logits = self._logits()
        if self.training and self.sampling:
            logits = logits + torch.rand_like(logits).logit(1e-4) / TEMPERATURE
        return logits.sigmoid()

    def _sum_blocks(
        self, number: int, sources: Sequence[int], weights: Tensor, features: dict[tuple[int, int], Tensor]
    ) -> Tensor:
        """The blocks of one scale are one convolution, so no block's own output is ever stored."""

        def at(source: int, scale: int) -> Tensor:
            if (source, scale) not in features:
                features[source, scale] = avg_pool2d(at(source, scale - 1), 2)
            return features[source, scale]

        node, total = self.node(number), None
        weighted = node.blocks * weights[node.owners]
        for scale in reversed(range(self.grid.scale(number), self.grid.scales)):
            total = None if total is None else enlarge(total)
            if group := [source for source in sources if self.grid.block_scale(source, number) == scale]:
                inputs = torch.cat([at(source, scale) for source in group], 1)
                part = conv2d(inputs, weighted[:, node.columns(group), None, None])
                total = part if total is None else total + part
        assert total is not None
        return total
