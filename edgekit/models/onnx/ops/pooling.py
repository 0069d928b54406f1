"""Pools."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.shapes import padded
from edgekit.models.onnx.ops.table import op
from edgekit.models.onnx.ops.windows import Window, auto_padded, window

Sides = list[int] | None


def _overhangs(of: Window, sides: Sequence[int], ceil_mode: int) -> list[tuple[int, int]]:
    """How far the last window reaches past the padding. One that would start in the padding is left out."""
    found = []
    for side, span, stride, (before, after) in zip(sides, of.spans, of.strides, of.margins, strict=True):
        room = side + before + after - span
        last_start = -(-room // stride) * stride
        # ONNX Runtime gives one value where the window is larger than the input by less than a stride.
        is_kept = last_start < side + before if ceil_mode else -stride < room < 0
        found.append((0, (last_start - room) * is_kept))
    return found


def _own_padding(of: Window, overhangs: Sequence[tuple[int, int]]) -> list[int] | None:
    """PyTorch's pools pad by at most half a kernel."""
    fits = of.padding and all(2 * margin <= size for margin, size in zip(of.padding, of.kernel, strict=True))
    return of.padding if fits and not any(map(any, overhangs)) else None


@op("MaxPool")
def max_pool(
    x: Tensor,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    outputs: int,
    ceil_mode: int = 0,
    dilations: Sides = None,
    pads: Sides = None,
    storage_order: int = 0,
    strides: Sides = None,
) -> tuple[Tensor, ...]:
    sides, pool = x.shape[2:], getattr(functional, f"max_pool{len(kernel_shape)}d")
    of = auto_padded(window(kernel_shape, strides, dilations, pads), auto_pad, sides)
    overhangs, floats = _overhangs(of, sides, ceil_mode), x if x.is_floating_point() else x.float()
    if outputs == 1 and (padding := _own_padding(of, overhangs)):
        return (pool(floats, of.kernel, of.strides, padding, of.dilations).to(x.dtype),)
    margins = [(before, after + more) for (before, after), (_, more) in zip(of.margins, overhangs, strict=True)]
    found = pool(padded(floats, margins, -math.inf), of.kernel, of.strides, 0, of.dilations, return_indices=outputs > 1)
    if outputs == 1:
        return (found.to(x.dtype),)
    places = torch.arange(x.numel(), device=x.device).reshape(*x.shape[:2], *(sides[::-1] if storage_order else sides))
    places = places.permute(0, 1, *range(x.dim() - 1, 1, -1)) if storage_order else places
    return found[0].to(x.dtype), padded(places, margins).flatten(2).gather(2, found[1].flatten(2)).view_as(found[1])


@op("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Sides = None,
    *,
    kernel_shape: list[int],
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of = window(kernel_shape, strides, None, pads)
    each_axis = zip(x.shape[2:], of.strides, of.kernel, of.margins, strict=True)
    sides = [(side - 1) * stride + size - sum(margin) for side, stride, size, margin in each_axis]
    shape = [*x.shape[:2], *(output_shape[2:] if output_shape else sides)]
    return x.new_zeros(math.prod(shape)).index_put((indices.flatten(),), x.flatten()).reshape(shape)


def _window_sums(x: Tensor, of: Window) -> Tensor:
    convolve, channels = getattr(functional, f"conv{len(of.kernel)}d"), x.shape[1]
    sums: Tensor = convolve(x, x.new_ones(channels, 1, *of.kernel), None, of.strides, 0, of.dilations, channels)
    return sums


@op("AveragePool")
def average_pool(
    x: Tensor,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sides = None,
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of = auto_padded(window(kernel_shape, strides, dilations, pads), auto_pad, x.shape[2:])
    overhangs = _overhangs(of, x.shape[2:], ceil_mode)
    if of.spans == of.kernel and (padding := _own_padding(of, overhangs)):
        pool = getattr(functional, f"avg_pool{len(of.kernel)}d")
        means: Tensor = pool(x, of.kernel, of.strides, padding, False, bool(count_include_pad))
        return means
    counted = padded(x.new_ones(1, 1, *x.shape[2:]), of.margins, count_include_pad)
    sums, counts = (_window_sums(padded(values, overhangs), of) for values in (padded(x, of.margins), counted))
    return sums / counts.clamp_min(1)


@op("LpPool")
def lp_pool(
    x: Tensor,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    p: int,
    ceil_mode: int = 0,
    dilations: Sides = None,
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of = auto_padded(window(kernel_shape, strides, dilations, pads), auto_pad, x.shape[2:])
    powers = padded(padded(x.abs().pow(p), of.margins), _overhangs(of, x.shape[2:], ceil_mode))
    return _window_sums(powers, of).pow(1 / p)


@op("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return x.mean(list(range(2, x.dim())), True)


@op("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return x.amax(list(range(2, x.dim())), True)


@op("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return x.abs().pow(p).sum(list(range(2, x.dim())), True).pow(1 / p)
