"""Ops that move values and compute nothing."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.table import Array, Operand, as_tensor, op, type_name, working_type

# To ONNX Runtime, in either direction.
_TO_THE_END = (2**31 - 1, 2**63 - 1)


@op("Shape")
def shape_of(x: Operand, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@op("Size")
def size_of(x: Operand) -> Array:
    return np.array(math.prod(x.shape), np.int64)


@op("Reshape")
def reshape(x: Tensor, shape: list[int], *, allowzero: int = 0) -> Tensor:
    return x.reshape([x.shape[axis] if side == 0 and not allowzero else side for axis, side in enumerate(shape)])


@op("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@op("Squeeze")
def squeeze(x: Tensor, axes: list[int] | None = None) -> Tensor:
    if axes is None:
        return x.squeeze()
    if any(x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"the axes {axes} of {tuple(x.shape)} are not all of size 1")
    return x.squeeze(axes)


@op("Unsqueeze")
def unsqueeze(x: Tensor, axes: list[int] | int) -> Tensor:
    shape, listed = list(x.shape), axes if isinstance(axes, list) else [axes]
    for axis in sorted(axis % (x.dim() + len(listed)) for axis in listed):
        shape.insert(axis, 1)
    return x.reshape(shape)


@op("Transpose")
def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return x.permute(perm or list(reversed(range(x.dim()))))


@op("Expand")
def expand(x: Tensor, shape: list[int]) -> Tensor:
    return x.expand(np.broadcast_shapes(x.shape, shape))


@op("Tile")
def tile(x: Tensor, repeats: list[int]) -> Tensor:
    return x.repeat(repeats)


@op("Concat")
def concatenate(*parts: Tensor, axis: int) -> Tensor:
    """Sides of 1 are broadcast, since a file with a fixed batch stores a class token for one image."""
    axis %= parts[0].dim()
    sides = [max(part.shape[other] for part in parts) for other in range(parts[0].dim())]
    shapes = [(*sides[:axis], part.shape[axis], *sides[axis + 1 :]) for part in parts]
    return torch.cat([one if one.shape == to else one.expand(to) for one, to in zip(parts, shapes, strict=True)], axis)


@op("Split")
def split(
    x: Tensor, split: list[int] | None = None, *, axis: int, outputs: int, num_outputs: int = 0
) -> tuple[Tensor, ...]:
    side = x.shape[axis]
    size = -(-side // outputs)
    return tuple(x.split(split or [max(0, min(size, side - number * size)) for number in range(outputs)], axis))


@op("Slice")
def slice_(
    x: Tensor, starts: list[int], ends: list[int], axes: list[int] | None = None, steps: list[int] | None = None
) -> Tensor:
    for start, end, axis, step in zip(starts, ends, axes or range(len(starts)), steps or [1] * len(ends), strict=True):
        side = x.shape[axis]
        # Going backwards, ONNX moves a start before the first value onto it, where Python gives nothing.
        places = range(side)[max(start, -side) : None if end in _TO_THE_END else end : step]
        if step < 0:
            x, places = x.flip(axis), range(side - 1 - places.start, side - 1 - places.stop, -step)
        x = x[(slice(None),) * (axis % x.dim()) + (slice(places.start, places.stop, places.step),)]
    return x


@op("Pad")
def pad(
    x: Tensor,
    pads: list[int],
    value: float | list[float] | None = None,
    axes: list[int] | None = None,
    *,
    mode: str,
    like: Tensor,
) -> Tensor:
    margins = [(0, 0)] * x.dim()
    for number, axis in enumerate(axes or range(x.dim())):
        margins[axis] = pads[number], pads[number + len(pads) // 2]
    if mode == "constant":
        # A crop may reach into the other end's padding.
        grown = padded(x, [(max(a, 0), max(b, 0)) for a, b in margins], np.ravel(value or 0)[0].item())
        return padded(grown, [(min(a, 0), min(b, 0)) for a, b in margins])
    is_spatial = 3 <= x.dim() <= 5 and margins[:2] == [(0, 0)] * 2 and x.is_floating_point()
    if is_spatial and all(0 <= margin < side for side, pair in zip(x.shape, margins, strict=True) for margin in pair):
        return functional.pad(x, _last_first(margins[2:]), {"edge": "replicate", "wrap": "circular"}.get(mode, mode))
    for axis, (before, after) in enumerate(margins):
        if before or after:
            kept = np.arange(max(-before, 0), x.shape[axis] + min(after, 0))
            places = np.pad(kept, (max(before, 0), max(after, 0)), mode)  # type: ignore[call-overload]
            x = x.index_select(axis, as_tensor(places, like))
    return x


def padded(x: Tensor, margins: Sequence[tuple[int, int]], value: float = 0) -> Tensor:
    """`margins` are before and after each of the last axes. A negative one crops."""
    return functional.pad(x, _last_first(margins), value=value) if any(map(any, margins)) else x


def _last_first(margins: Sequence[tuple[int, int]]) -> list[int]:
    return [margin for pair in reversed(margins) for margin in pair]


@op("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if mode == "DCR":
        x = x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, blocksize)


@op("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    x = functional.pixel_unshuffle(x, blocksize)
    return x.unflatten(1, (-1, blocksize**2)).transpose(1, 2).flatten(1, 2) if mode == "DCR" else x


@op("Trilu")
def triangle(x: Tensor, k: int = 0, *, upper: int) -> Tensor:
    return x.triu(k) if upper else x.tril(k)


@op("EyeLike")
def eye_like(x: Tensor, *, k: int, like: Tensor, dtype: int = 0) -> Tensor:
    ones = as_tensor(np.eye(len(x), x.shape[1], k), like)
    return ones.to(working_type(type_name(dtype), like) if dtype else x.dtype)


@op("ConstantOfShape")
def constant_of_shape(shape: list[int], *, like: Tensor, value: Array | None = None) -> Tensor:
    return as_tensor(np.zeros(shape, np.float32) if value is None else np.full(shape, value.ravel()[0]), like)


@op("Range")
def range_(start: Array, limit: Array, delta: Array, *, like: Tensor) -> Tensor:
    return as_tensor(np.arange(start.item(), limit.item(), delta.item()).astype(start.dtype), like)


@op("SplitToSequence")
def split_to_sequence(x: Tensor, split: list[int] | int | None = None, *, axis: int, keepdims: int) -> list[Tensor]:
    return list(x.split(split or 1, axis) if split or keepdims else x.unbind(axis))


@op("SequenceConstruct")
def sequence(*parts: Tensor) -> list[Tensor]:
    return list(parts)


@op("SequenceAt")
def sequence_at(parts: list[Tensor], position: int) -> Tensor:
    return parts[position]


@op("ConcatFromSequence")
def concatenate_sequence(parts: list[Tensor], *, axis: int, new_axis: int) -> Tensor:
    return torch.stack(parts, axis) if new_axis else torch.cat(parts, axis)
