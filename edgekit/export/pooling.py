"""Adaptive average pooling for formats that lack it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


class SlicedAveragePool(nn.AdaptiveAvgPool2d):
    """The converter turns uneven windows into gathers and selects, which LiteRT runs on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        wanted = (self.output_size,) * 2 if isinstance(self.output_size, int) else self.output_size or (None, None)
        sides = [(length, size or length) for length, size in zip(input.shape[-2:], wanted, strict=True)]
        if all(length % size == 0 for length, size in sides):
            return super().forward(input)
        pooled = input.movedim(-3, -1)
        for axis, (length, size) in enumerate(sides, input.dim() - 3):
            windows = (pooled.narrow(axis, start, end - start) for start, end in _bounds(length, size))
            pooled = torch.cat([part.mean(axis, True) if part.shape[axis] > 1 else part for part in windows], axis)
        return pooled.movedim(-1, -3).contiguous()


def _bounds(length: int, size: int) -> list[tuple[int, int]]:
    return [(number * length // size, -(-(number + 1) * length // size)) for number in range(size)]


def pooling_windows(length: int, size: int, later_axes: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each output, the places to gather and the share of each. A short window repeats its last, at no share."""
    starts, ends = np.array(_bounds(length, size)).T[..., None]
    places = starts + np.arange((ends - starts).max())
    shares = ((places < ends) / (ends - starts)).reshape(*places.shape, *[1] * later_axes)
    return np.minimum(places, ends - 1).astype(np.int32), shares.astype(np.float32)
