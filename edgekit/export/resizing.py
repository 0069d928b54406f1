"""Resizing with a format's own op where that gives PyTorch's result, and with gathers elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from edgekit.export.taps import AxisResize, Taps, nearest_sources

Format = Literal["tflite", "onnx"]
_IMAGE_MODES = {"linear": "bilinear", "trilinear": "bilinear"}
_NATIVE_BLENDS = {"tflite": ("bilinear",), "onnx": ("bilinear", "bicubic")}
# Past this many, an output's taps are gathered at once and summed.
_MOST_SEPARATE_TAPS = 4


class Resizer:
    """For one export."""

    def __init__(self, target: Format) -> None:
        self._target = target
        # Whether RESIZE_NEAREST_NEIGHBOR needs half-pixel centres, by its input's and its output's height and width.
        self._half_pixels: dict[tuple[int, ...], bool] = {}

    def interpolate(
        self,
        input: Tensor,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
        antialias: bool = False,
    ) -> Tensor:
        """Takes the arguments of PyTorch's."""
        lengths = input.shape[2:]
        scales = _each(scale_factor, len(lengths))
        sizes = _each(size, len(lengths))
        if size is None:
            sizes = [math.floor(length * scale) for length, scale in zip(lengths, scales, strict=True)]
        is_fixed = all(isinstance(side, int | np.integer) for side in (*lengths, *sizes))
        if not is_fixed or not (input.is_floating_point() or mode.startswith("nearest")):
            options = (mode, align_corners, recompute_scale_factor, antialias)
            return functional.interpolate(input, size, scale_factor, *options)
        if size is not None or recompute_scale_factor or mode == "area":
            size, scale_factor, scales = sizes, None, [None] * len(lengths)
        if mode == "area" and all(length % side == 0 for length, side in zip(lengths, sizes, strict=True)):
            return functional.interpolate(input, sizes, mode=mode)
        if mode.startswith("nearest"):
            sources = nearest_sources(lengths, size, scale_factor, mode)
            if len(lengths) < 3 and input.is_floating_point() and self._has_nearest(lengths, sources):
                return _natively(input, sizes, "nearest", None)
            return self._gathered(input, [Taps(of[:, None], np.ones((len(of), 1), np.float32)) for of in sources])
        mode = _IMAGE_MODES.get(mode, mode)
        axes = [
            AxisResize(mode, length, int(side), scale, bool(align_corners), antialias)
            for length, side, scale in zip(lengths, sizes, scales, strict=True)
        ]
        # A format's own op is given only the output's size.
        is_native = len(axes) < 3 and mode in _NATIVE_BLENDS[self._target]
        if is_native and all(axis.blends_like(replace(axis, scale=None, antialias=False)) for axis in axes):
            return _natively(input, sizes, mode, align_corners)
        return self._gathered(input, [axis.taps() for axis in axes])

    def set_pixel_centres(self, flatbuffer: Any) -> None:
        """The converter always asks for half-pixel centres, which is PyTorch's nearest-exact and not its nearest."""
        for graph in flatbuffer.subgraphs:
            for op in graph.operators or ():
                if isinstance(op.builtinOptions, schema.ResizeNearestNeighborOptionsT):
                    ends = (graph.tensors[tensor].shape[1:3] for tensor in (op.inputs[0], op.outputs[0]))
                    sides = tuple(int(side) for end in ends for side in end)
                    op.builtinOptions.halfPixelCenters = self._half_pixels.get(sides, True)

    def _has_nearest(self, lengths: Sequence[int], sources: Sequence[NDArray[np.int32]]) -> bool:
        axes = [(1, np.zeros(1, np.int32)), *zip(lengths, sources, strict=True)][-2:]
        if self._target == "onnx":
            # Other runtimes than ONNX Runtime multiply, as TFLite does.
            ways = (_onnx_sources, partial(_tflite_sources, is_half=False))
            return all(np.array_equal(wanted, way(length, len(wanted))) for length, wanted in axes for way in ways)
        sides = (*(length for length, _ in axes), *(len(wanted) for _, wanted in axes))
        for is_half in [self._half_pixels[sides]] if sides in self._half_pixels else [True, False]:
            if all(np.array_equal(wanted, _tflite_sources(length, len(wanted), is_half)) for length, wanted in axes):
                self._half_pixels[sides] = is_half
                return True
        return False

    def _gathered(self, values: Tensor, axes: Sequence[Taps]) -> Tensor:
        # TFLite's tensors are channel-last, where a gather copies whole pixels.
        first = 1 if self._target == "tflite" else 2
        values = values.movedim(1, -1) if first == 1 else values
        for number, taps in enumerate(axes, first):
            values = _blend(values, number, taps)
        return (values.movedim(-1, 1) if first == 1 else values).contiguous()


def _each(given: Any, axes: int) -> list[Any]:
    return list(given) if isinstance(given, Sequence) else [given] * axes


def _natively(values: Tensor, sizes: Sequence[int], mode: str, align_corners: bool | None) -> Tensor:
    if len(sizes) == 1:
        return _natively(values.unsqueeze(2), (1, *sizes), mode, align_corners).squeeze(2)
    return functional.interpolate(values, sizes, None, mode, align_corners)


def _tflite_sources(inputs: int, outputs: int, is_half: bool) -> NDArray[np.int32]:
    centres = np.arange(outputs, dtype=np.float32) + np.float32(is_half / 2)
    return np.minimum(centres * (np.float32(inputs) / np.float32(outputs)), inputs - 1).astype(np.int32)


def _onnx_sources(inputs: int, outputs: int) -> NDArray[np.int32]:
    """ONNX Runtime divides where PyTorch multiplies, so a position on the edge of a pixel may round otherwise."""
    places = np.arange(outputs, dtype=np.float32) / (np.float32(outputs) / np.float32(inputs))
    return np.asarray(np.minimum(places, inputs - 1), np.int32)


def _blend(values: Tensor, axis: int, taps: Taps) -> Tensor:
    def gathered(places: NDArray[np.int32]) -> Tensor:
        return values.index_select(axis, torch.tensor(places.ravel()))

    def factors(shares: NDArray[np.float32]) -> Tensor:
        # The converter confuses strided constants.
        shares = np.ascontiguousarray(shares)
        return torch.tensor(shares.reshape(*shares.shape, *[1] * (values.dim() - axis - 1)), dtype=values.dtype)

    places, shares = taps
    if shares.shape[1] == 1 and (shares == 1).all():
        return values if np.array_equal(places[:, 0], np.arange(values.shape[axis])) else gathered(places)
    if shares.shape[1] > _MOST_SEPARATE_TAPS:
        return (torch.unflatten(gathered(places), axis, places.shape) * factors(shares)).sum(axis + 1)
    first, *others = (gathered(column) * factors(share) for column, share in zip(places.T, shares.T, strict=True))
    return sum(others, first)
