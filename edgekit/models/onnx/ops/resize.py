"""Resizing, an axis at a time, or by PyTorch's interpolation where that is the same, since TFLite has it too."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.table import Array, as_tensor, op

# A place this near to halfway is halfway, as in ONNX Runtime.
_TIE = 1e-6
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5 - _TIE),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5 + _TIE),
}


class _Axis(NamedTuple):
    number: int
    side: int
    size: int
    scale: float
    region: tuple[float, float] = (0, 1)

    def places(self, transformation: str) -> Array:
        """Where in the input each output lies. In float32, since ONNX Runtime's rounding decides ties."""
        outputs, scale, last = np.arange(self.size, dtype=np.float32), np.float32(self.scale), self.side - 1
        centred, (start, end) = (outputs + 0.5) / scale - 0.5, self.region
        spread = outputs * last / max(self.size - 1, 1)
        found: Array = {
            "asymmetric": outputs / scale,
            "align_corners": spread,
            "half_pixel": centred,
            "half_pixel_symmetric": self.side / 2 * (1 - self.size / (scale * self.side))
            + (outputs + 0.5) / scale
            - 0.5,
            "pytorch_half_pixel": centred * (self.size > 1),
            "tf_half_pixel_for_nn": centred + 0.5,
            "tf_crop_and_resize": start * last + (end - start) * (spread if self.size > 1 else spread + last / 2),
        }[transformation]
        return found


@op("Resize", "Upsample")
def resize(
    x: Tensor,
    roi: list[float] | None = None,
    scales: list[float] | None = None,
    sizes: list[int] | None = None,
    *,
    mode: str,
    opset: int,
    like: Tensor,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "floor",
) -> Tensor:
    is_cropped = coordinate_transformation_mode == "tf_crop_and_resize"
    if opset < 11:
        scales = scales or roi
    changed = _changed_axes(x.shape, axes, scales, sizes, roi if is_cropped else None, keep_aspect_ratio_policy)
    places = [axis.places(coordinate_transformation_mode) for axis in changed]
    if mode == "nearest":
        # Before opset 11, ONNX Runtime rounds up when it shrinks.
        ways = ["ceil" if opset < 11 and axis.scale < 1 else nearest_mode for axis in changed]
        sources = [_ROUNDINGS[way](of) for way, of in zip(ways, places, strict=True)]
    else:
        sources = places
    is_plain = not is_cropped and not (antialias and any(axis.scale < 1 for axis in changed))
    if is_plain and (interpolated := _interpolated(x, changed, sources, mode)) is not None:
        return interpolated
    result = x if mode == "nearest" else x.to(like.dtype)
    for axis, of in zip(changed, sources, strict=True):
        if mode == "nearest":
            result = result.index_select(axis.number, as_tensor(of.clip(0, axis.side - 1).astype(np.int64), like))
        else:
            stretch = min(axis.scale, 1) if antialias else 1
            taps = _taps(of, axis.side, cubic_coeff_a if mode == "cubic" else None, stretch, exclude_outside)
            parts = [
                result.index_select(axis.number, as_tensor(indices, like)) * _along(axis, weights, x, like)
                for indices, weights in taps
            ]
            result = sum(parts[1:], parts[0])
    for axis, of in zip(changed, places, strict=True) if is_cropped else ():
        result = torch.where(_along(axis, (of < 0) | (of > axis.side - 1), x, like), extrapolation_value, result)
    return result.to(x.dtype)


def _changed_axes(
    shape: Sequence[int],
    axes: list[int] | None,
    scales: list[float] | None,
    sizes: list[int] | None,
    roi: list[float] | None,
    policy: str,
) -> list[_Axis]:
    numbers = [axis % len(shape) for axis in axes or range(len(shape))]
    sides = [shape[number] for number in numbers]
    regions = [*zip(roi, roi[len(sides) :], strict=False)] if roi else [(0.0, 1.0)] * len(sides)
    if sizes:
        scales = [size / side for size, side in zip(sizes, sides, strict=True)]
        if policy != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(sides)
            sizes = [math.floor(side * scales[0] + 0.5) for side in sides]
    else:
        scales = scales or []
        sizes = [int(np.float32(scale) * side) for scale, side in zip(scales, sides, strict=True)]
    every = (_Axis(*fields) for fields in zip(numbers, sides, sizes, scales, regions, strict=True))
    return [axis for axis in every if axis.scale != 1 or axis.region != (0, 1)]


def _interpolated(x: Tensor, changed: list[_Axis], sources: list[Array], mode: str) -> Tensor | None:
    """By PyTorch, if one of its modes reads the same places."""
    if x.dim() != 4 or not x.is_floating_point() or mode == "cubic" or any(axis.number < 2 for axis in changed):
        return None

    def reads_alike(axis: _Axis, source: Array, transformation: str) -> bool:
        own = axis._replace(scale=axis.size / axis.side).places(transformation)
        if mode == "nearest":
            # PyTorch multiplies by the inverse of the scale, which rounds in another way.
            own = np.floor(np.arange(axis.size, dtype=np.float32) * np.float32(axis.side / axis.size))
        return np.allclose(own.clip(0, axis.side - 1), source.clip(0, axis.side - 1), rtol=1e-6, atol=1e-6)

    sizes = {axis.number: axis.size for axis in changed}
    size = [sizes.get(number, x.shape[number]) for number in (2, 3)]
    for transformation in ("half_pixel", "align_corners"):
        if all(reads_alike(axis, source, transformation) for axis, source in zip(changed, sources, strict=True)):
            if mode == "nearest":
                return functional.interpolate(x, size, mode="nearest")
            return functional.interpolate(x, size, mode="bilinear", align_corners=transformation == "align_corners")
    return None


def _taps(
    places: Array, side: int, cubic: float | None, stretch: float, exclude_outside: int
) -> list[tuple[Array, Array]]:
    """For each tap of the filter, the index and the weight that each output gives it."""
    reach = math.ceil((1 if cubic is None else 2) / stretch)
    indices = np.floor(places).astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
    distance = np.abs(indices - places) * stretch
    if cubic is None:
        weights = (1 - distance).clip(0)
    else:
        near, far = np.polyval([cubic + 2, -cubic - 3, 0, 1], distance), cubic * np.polyval([1, -5, 8, -4], distance)
        weights = np.where(distance <= 1, near, far * (distance < 2))
    if exclude_outside:
        weights = weights * ((indices >= 0) & (indices < side))
    totals = weights.sum(0)
    return [*zip(indices.clip(0, side - 1), weights / np.where(totals, totals, 1), strict=True)]


def _along(axis: _Axis, values: Array, x: Tensor, like: Tensor) -> Tensor:
    return as_tensor(values.reshape(-1, *[1] * (x.dim() - 1 - axis.number)), like)
