"""Magnitude pruning all at once, before retraining. A class is a layer's weights."""

from collections.abc import Collection
from typing import get_args

from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import Criterion
from edgekit.methods.masking import Pruner, keep_highest, keep_highest_in_each


class Hard(Pruner):
    """class-blind has one threshold, class-uniform one share, and class-distribution one number of deviations."""

    def __init__(
        self,
        model: nn.Module,
        sparsity: float,
        steps: int = 0,
        *,
        criterion: Criterion = "class-blind",
        skip: Collection[str] = (),
        block: int = 1,
    ) -> None:
        if criterion not in get_args(Criterion):
            raise EdgekitError(f"criterion is {criterion!r}: expected {', '.join(get_args(Criterion))}")
        self._criterion = criterion
        super().__init__(model, sparsity, steps, skip=skip, block=block)

    def fix_masks(self) -> None:
        sizes = self.magnitudes()
        if self._criterion == "class-distribution":
            deviations = [weight.float().std(correction=0).clamp_min(1e-20) for weight in self.weights]
            sizes = [size / deviation for size, deviation in zip(sizes, deviations, strict=True)]
        (keep_highest_in_each if self._criterion == "class-uniform" else keep_highest)(sizes, self.masks, self.sparsity)
