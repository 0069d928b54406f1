"""The shape of a neural mixture, and the networks that can be cut out of it.

Node 0 is the stem. Each later node sums *blocks*, one from every earlier node. A *stage* is one node at each scale, and
ends in an *exit*. A node squeezes its sum into *features*, which all the blocks that leave it share.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

SQUEEZE = 4
# The stem halves an image until its shorter side is at most this, and at least once.
FINEST_SIDE, FINEST_SIDE_FOR_MASKS = 32, 64

# Its source node and its target node.
Block = tuple[int, int]


@dataclass(frozen=True)
class Network:
    """The blocks that lie on a path from the stem to the node `end`."""

    end: int
    blocks: frozenset[Block]

    @classmethod
    def connected(cls, end: int, blocks: Iterable[Block]) -> Self:
        """Drops those that are on no such path, which may be all."""
        fed, needed, ordered = {0}, {end}, sorted(blocks)
        for source, target in ordered:
            if source in fed:
                fed.add(target)
        for source, target in reversed(ordered):
            if target in needed:
                needed.add(source)
        return cls(end, frozenset(block for block in ordered if block[0] in fed and block[1] in needed))

    @classmethod
    def whole(cls, end: int) -> Self:
        return cls(end, frozenset((source, target) for target in range(end + 1) for source in range(target)))

    def without(self, block: Block) -> Self:
        return self.connected(self.end, self.blocks - {block})

    @cached_property
    def sources(self) -> dict[int, list[int]]:
        """By target, both in rising order."""
        found: dict[int, list[int]] = {}
        for source, target in sorted(self.blocks, key=lambda block: block[::-1]):
            found.setdefault(target, []).append(source)
        return found


@dataclass(frozen=True)
class Grid:
    """`size` is the image's height and width. Scale 0 is the finest, and each next has twice the channels."""

    depth: int
    scales: int
    width: int
    size: tuple[int, int]
    classes: int
    segments: bool

    @property
    def exits(self) -> list[int]:
        return [self.scales * stage for stage in range(1, self.depth + 1)]

    @cached_property
    def halvings(self) -> int:
        return stem_halvings(self.size, self.segments)

    @cached_property
    def stem(self) -> list[tuple[int, int, int]]:
        """The channels in and out, and the stride, of each 3x3 convolution. There are at least two."""
        strides = [1, 2] if self.halvings == 1 else [2] * self.halvings
        widths = [3, *[self.width // 2] * (len(strides) - 1), self.width]
        return list(zip(widths, widths[1:], strides, strict=False))

    def scale(self, node: int) -> int:
        """A stage runs towards its exit's scale: the coarsest for labels, and the finest for masks."""
        place = (node - 1) % self.scales
        return 0 if not node else self.scales - 1 - place if self.segments else place

    def block_scale(self, source: int, target: int) -> int:
        """A block runs at the coarser of its ends."""
        return max(self.scale(source), self.scale(target))

    def channels(self, node: int) -> int:
        return self.width << self.scale(node)

    def feature_channels(self, node: int) -> int:
        return self.channels(node) // SQUEEZE if node else self.width

    def flops(self, network: Network) -> int:
        """Two for each multiply-add."""
        fixed, by_block, by_node = self._multiply_adds
        head = self.channels(network.end) * self.classes * (self.pixels(0) if self.segments else 1)
        squeezes = sum(by_node[node] for node in {source for source, _ in network.blocks} - {0})
        return 2 * (fixed + head + squeezes + sum(by_block[block] for block in network.blocks))

    def pixels(self, scale: int) -> int:
        return self.size[0] * self.size[1] >> 2 * (self.halvings + scale)

    @cached_property
    def _multiply_adds(self) -> tuple[int, dict[Block, int], list[int]]:
        stem, pixels = 0, self.size[0] * self.size[1]
        for channels, filters, stride in self.stem:
            pixels //= stride**2
            stem += 9 * channels * filters * pixels
        blocks = {
            (i, j): self.feature_channels(i) * self.channels(j) * self.pixels(self.block_scale(i, j))
            for i, j in Network.whole(self.exits[-1]).blocks
        }
        nodes = range(self.exits[-1])
        return (
            stem,
            blocks,
            [9 * self.channels(n) * self.feature_channels(n) * self.pixels(self.scale(n)) for n in nodes],
        )


def stem_halvings(size: tuple[int, int], segments: bool) -> int:
    finest = FINEST_SIDE_FOR_MASKS if segments else FINEST_SIDE
    return max(1, ((min(size) - 1) // finest).bit_length())
