"""A block is a run of consecutive input channels of one filter. A filter's last block is short if too few are left."""

import torch
from torch import Tensor
from torch.nn import functional


def block_sums(values: Tensor, block: int) -> Tensor:
    """From a value for each weight to (filters, blocks)."""
    rows = values.flatten(1)
    return functional.pad(rows, (0, -rows.shape[1] % block)).reshape(len(rows), -1, block).sum(2)


def block_sizes(weight: Tensor, block: int) -> Tensor:
    """How many weights each block has."""
    return block_sums(torch.ones_like(weight[:1], dtype=torch.int64), block).expand(len(weight), -1)


def block_means(values: Tensor, block: int) -> Tensor:
    return block_sums(values, block) / block_sizes(values, block)


def spread(of_blocks: Tensor, weight: Tensor, block: int) -> Tensor:
    """Gives each weight the value of its block."""
    return of_blocks.repeat_interleave(block, 1)[:, : weight[0].numel()].reshape(weight.shape)


def magnitudes(weight: Tensor, block: int) -> Tensor:
    """For each weight, the root mean square of its block."""
    if block == 1:
        return weight.abs()
    return spread(block_means(weight.float().square(), block).sqrt(), weight, block)


def best_blocks(scores: Tensor, sizes: Tensor, most_weights: int) -> Tensor:
    """Marks the highest scores, as many as hold at most so many weights, and at least one. All three are flat."""
    order = scores.argsort(descending=True, stable=True)
    kept = torch.zeros_like(scores, dtype=torch.bool)
    kept[order[: max(1, int((sizes[order].cumsum(0) <= most_weights).sum()))]] = True
    return kept


def block_mask(weight: Tensor, block: int, most_weights: int) -> Tensor:
    """True in the blocks of the largest magnitude."""
    energies = block_means(weight.square(), block)
    kept = best_blocks(energies.flatten(), block_sizes(weight, block).flatten(), most_weights)
    return spread(kept.view(energies.shape), weight, block)
