"""The nearest pattern-sparse weights: a shape for each kernel, then only the strongest kernels.

A 1x1 kernel is one weight, and gets only the second step, alone or in a block.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from edgekit.core.errors import EdgekitError
from edgekit.methods.blocks.masks import block_mask
from edgekit.methods.pattern.library import TAPS

# A layer keeps a share of its kernels that goes with its size to this power: small layers have least to spare.
SIZE_EXPONENT = -0.25


def kernel_energies(weight: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Each kernel's sum of squares in the shape that keeps most of it, and that shape."""
    taps = weight[0, 0].numel()
    shapes = shapes if taps > 1 else shapes.new_ones(1, 1)
    energy, choice = (weight.reshape(-1, taps).square() @ shapes.T).max(1)
    return energy, shapes[choice]


def projection_mask(weight: Tensor, shapes: Tensor, kept_kernels: int, block: int = 1) -> Tensor:
    """Ones where `weight` (filters, channels, rows, columns) survives. `shapes` holds a 0/1 row of nine per shape."""
    if block > 1 and weight[0, 0].numel() == 1:
        return block_mask(weight, block, kept_kernels).to(weight.dtype)
    energy, best_shapes = kernel_energies(weight, shapes)
    kept = energy.topk(kept_kernels, sorted=False).indices
    mask = torch.zeros_like(best_shapes)
    mask[kept] = best_shapes[kept]
    return mask.reshape(weight.shape)


def kernel_budgets(kernels: Mapping[str, int], rate: float) -> dict[str, int]:
    """How many of its 3x3 kernels each layer keeps, so that together they are pruned at least `rate` times."""
    return _share_out(kernels, int(sum(kernels.values()) * 9 / (TAPS * rate)), f"a rate of {rate:g}")


def pointwise_budgets(weights: Mapping[str, int], sparsity: float) -> dict[str, int]:
    """How many of its weights each 1x1 layer keeps, so that together they have at least this share of zeros."""
    return _share_out(weights, int(sum(weights.values()) * (1 - sparsity)), f"a sparsity of {sparsity:g}")


def _share_out(kernels: Mapping[str, int], remaining: int, target: str) -> dict[str, int]:
    if remaining < len(kernels):
        raise EdgekitError(f"{target} would leave some layers of this model with no weights")
    budgets = {}
    # Smallest first, so that what a full layer cannot take passes on to the larger ones.
    order = sorted(kernels, key=kernels.__getitem__)
    for position, name in enumerate(order):
        claims = [kernels[later] ** (1 + SIZE_EXPONENT) for later in order[position:]]
        budgets[name] = min(kernels[name], max(1, int(remaining * claims[0] / sum(claims))))
        remaining -= budgets[name]
    return budgets
