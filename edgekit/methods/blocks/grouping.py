"""Chooses which input channels share a block, so that the blocks that stay hold as much as they can.

With a price on each weight that stays, a block is worth what it holds above its price, or nothing. A sweep takes one
channel out of every block and deals them out again in the best way, which is an assignment problem.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from edgekit.methods.blocks.masks import block_means, block_sizes, block_sums

SWEEPS = 60
# An assignment costs the square of its blocks for each filter, so they are dealt with so many at a time.
BLOCKS_AT_ONCE = 32
FILTERS_AT_ONCE = 512


class Reader(NamedTuple):
    """A layer that reads the channels. `energies` has what each weight is worth, as (filters, channels)."""

    energies: Tensor
    sparsity: float


def best_order(readers: Sequence[Reader], block: int) -> Tensor:
    """The channels in an order that is no worse than theirs. Each reader counts alike."""
    readers = [Reader(energies / energies.sum().clamp_min(1e-30), sparsity) for energies, sparsity in readers]
    energies = torch.cat([reader.energies for reader in readers])
    original = torch.arange(energies.shape[1])
    order, sizes, random = original.clone(), block_sizes(energies, block)[0], torch.Generator().manual_seed(0)
    for _ in range(SWEEPS * (len(sizes) > 1)):
        prices = torch.cat([_price(reader, order, block).expand(len(reader.energies)) for reader in readers])
        places = block * torch.arange(len(sizes)) + torch.randint(1 << 30, sizes.shape, generator=random) % sizes
        loose = energies[:, order[places]]
        margins = block_sums(energies[:, order], block) - loose - prices[:, None] * sizes
        for some in torch.randperm(len(sizes), generator=random).split(BLOCKS_AT_ONCE):
            order[places[some]] = order[places[some]][_deal(margins[:, some], loose[:, some])]
    return max(original, order, key=lambda each: sum(_kept(reader, each, block) for reader in readers))


def _deal(margins: Tensor, loose: Tensor) -> Tensor:
    """For each block, the loose channel that it gets."""
    worths = torch.zeros(margins.shape[1], loose.shape[1])
    for of_blocks, of_channels in zip(margins.split(FILTERS_AT_ONCE), loose.split(FILTERS_AT_ONCE), strict=True):
        worths += functional.relu(of_blocks[:, :, None] + of_channels[:, None], inplace=True).sum(0)
    return torch.from_numpy(linear_sum_assignment(worths.numpy(), maximize=True)[1])


def _price(reader: Reader, order: Tensor, block: int) -> Tensor:
    """The mean energy of the best block that goes."""
    means = block_means(reader.energies[:, order], block).flatten()
    return means.kthvalue(max(1, round(reader.sparsity * len(means)))).values


def _kept(reader: Reader, order: Tensor, block: int) -> float:
    sums = block_sums(reader.energies[:, order], block).flatten()
    return float(sums.topk(max(1, round((1 - reader.sparsity) * len(sums)))).values.sum())
