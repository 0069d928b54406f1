"""The runtime's own estimate of a layer's time, on edgekit's kernels and on XNNPACK's (planner/advice.h)."""

import ctypes
from functools import cache
from typing import NamedTuple

from edgekit.runtime import delegate_path


class LayerShape(NamedTuple):
    """`height` and `width` are the output's."""

    height: int
    width: int
    channels: int
    filters: int
    groups: int = 1
    kernel_height: int = 1
    kernel_width: int = 1
    stride: int = 1
    dilation: int = 1

    @property
    def multiply_adds(self) -> int:
        taps = self.kernel_height * self.kernel_width
        return self.height * self.width * self.filters * taps * self.channels // self.groups


class Costs(NamedTuple):
    edgekit: float
    xnnpack: float


class _Layer(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in (*LayerShape._fields, "is_int8", "has_patterns", "block")),
        ("kept", ctypes.c_double),
    )


@cache
def layer_costs(shape: LayerShape, int8: bool, kept: float = 1, has_patterns: bool = False, block: int = 1) -> Costs:
    """With the share `kept` of its weights."""
    costs = (ctypes.c_double * 2)()
    _library().edgekit_layer_costs(ctypes.byref(_Layer(*shape, int8, has_patterns, block, kept)), costs)
    return Costs(*costs)


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(delegate_path())
