"""The Muon optimiser (Jordan et al., 2024).

PyTorch's own always computes in bf16, which costs a CPU without those instructions more than the rest of a step.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

MOMENTUM, ITERATIONS = 0.8, 3
# The published odd polynomial, which drives a singular value in (0, 1] to about 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315


def level_singular_values(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return level_singular_values(matrix.T).T
    levelled = torch.nn.functional.normalize(matrix.flatten(), dim=0).view_as(matrix)
    for _ in range(ITERATIONS):
        square = levelled @ levelled.T
        levelled = LINEAR * levelled + (CUBIC * square + QUINTIC * square @ square) @ levelled
    return levelled


class Muon(Optimizer):
    """`lr` is roughly the root mean square of a step."""

    def __init__(self, groups: Iterable[dict[str, Any]], precision: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
                ahead = matrix.grad.lerp(average.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                direction = level_singular_values(ahead.to(self.precision))
                matrix.sub_(direction, alpha=group["lr"] * max(matrix.shape) ** 0.5)
