"""Which inputs PyTorch blends into each output when it resizes one axis.

They are read off PyTorch's own kernels, so they follow its rounding and its special cases in every mode.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch._dispatch.python import no_python_dispatcher
from torch.nn import functional
from torch.utils._python_dispatch import _disable_current_modes


class Taps(NamedTuple):
    """Each has a row for each output."""

    places: NDArray[np.int32]
    shares: NDArray[np.float32]


@dataclass(frozen=True)
class AxisResize:
    """`mode` is bilinear, bicubic or area. With no `scale`, it is the ratio of the lengths."""

    mode: str
    inputs: int
    outputs: int
    scale: float | None = None
    align_corners: bool = False
    antialias: bool = False

    def taps(self) -> Taps:
        # A comb has a one at every `period`th input, so that no output reaches two of its teeth.
        reach = 4 * math.ceil(self.inputs / self.outputs) + 2
        period = min(2 * reach + 1, self.inputs)
        centres = (np.arange(self.outputs) + 0.5) * self.inputs / self.outputs
        places = np.clip(centres.astype(int) - reach, 0, self.inputs - period)[:, None] + np.arange(period)
        teeth = np.arange(self.inputs) % period
        responses = np.stack([self._run((teeth == comb).astype(np.float32)[None]) for comb in range(period)])
        shares = np.take_along_axis(responses.T, places % period, 1)
        used = np.argsort(shares == 0, axis=1, kind="stable")[:, : np.count_nonzero(shares, axis=1).max()]
        return Taps(np.take_along_axis(places, used, 1).astype(np.int32), np.take_along_axis(shares, used, 1))

    def blends_like(self, other: "AxisResize") -> bool:
        """But for the rounding of a position, which grows with the length."""
        line = np.random.default_rng(0).random((1, self.inputs), np.float32)
        rounding = 4 * np.finfo(np.float32).eps * self.inputs
        return self == other or bool(np.abs(self._run(line) - other._run(line)).max() <= rounding)

    def _run(self, line: NDArray[np.float32]) -> NDArray[np.float32]:
        size, scales = (None, (1.0, self.scale)) if self.scale else ((1, self.outputs), None)
        options = (self.mode, self.align_corners or None, None, self.antialias)
        return _interpolated(line[None, None], size, scales, *options).ravel()


def nearest_sources(lengths: Sequence[int], size: Any, scales: Any, mode: str) -> list[NDArray[np.int32]]:
    """For each axis, the input that each output copies. It depends on the whole shape, which picks the kernel."""
    resized = _interpolated(np.indices([1, *lengths], np.float32)[:, 0][None], size, scales, mode)[0, 1:]
    return [
        np.moveaxis(places, axis, 0).reshape(places.shape[axis], -1)[:, 0].astype(np.int32)
        for axis, places in enumerate(resized)
    ]


def _interpolated(values: NDArray[np.float32], *options: Any) -> NDArray[np.float32]:
    # The model is being traced, and this is no part of it.
    with _disable_current_modes(), torch._C.DisableTorchFunction(), no_python_dispatcher():
        resized: Tensor = functional.interpolate(torch.from_numpy(np.ascontiguousarray(values)), *options)
        return resized.numpy()
