"""Pattern libraries. A shape is four of a 3x3 kernel's nine taps, numbered row by row."""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

Shape = tuple[int, ...]

TAPS = 4
CENTRE = 4
DEFAULT_PATTERNS = 8
PAPER_SHAPES: list[Shape] = [(1, 3, 4, 5), (1, 3, 4, 7), (3, 4, 5, 7), (1, 4, 5, 7)]
ALL_SHAPES: list[Shape] = list(itertools.combinations(range(9), TAPS))
CENTRED_SHAPES = [shape for shape in ALL_SHAPES if CENTRE in shape]


def most_frequent_shapes(weights: Iterable[Tensor], count: int) -> list[Shape]:
    """Each kernel votes for its centre and its three largest other weights, as in PatDNN."""
    votes: Counter[int] = Counter()
    for weight in weights:
        sizes = weight.detach().abs().reshape(-1, 9).cpu()
        sizes = sizes[sizes.any(1)]
        sizes[:, CENTRE] = torch.inf
        votes.update((1 << sizes.topk(TAPS).indices).sum(1).tolist())
    return sorted(CENTRED_SHAPES, key=lambda shape: -votes[sum(1 << tap for tap in shape)])[:count]


def random_shapes(count: int, seed: int) -> list[Shape]:
    """Drawn from the same centred shapes as the frequent ones, so that the two compare fairly."""
    return random.Random(seed).sample(CENTRED_SHAPES, count)


def shape_masks(shapes: Sequence[Shape]) -> Tensor:
    return torch.tensor([[float(tap in shape) for tap in range(9)] for shape in shapes])


def shape_text(shape: Shape) -> str:
    """For example 010/111/000."""
    return "/".join("".join(str(int(3 * row + column in shape)) for column in range(3)) for row in range(3))
