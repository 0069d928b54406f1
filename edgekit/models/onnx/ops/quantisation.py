"""Quantised values are whole numbers in float tensors, and gradients pass straight through the rounding."""

import numpy as np
import onnx
import torch
from torch import Tensor

from edgekit.models.onnx.ops.table import Array, as_tensor, op, type_name

_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)} | {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max)) for name in ("int8", "uint8", "int16", "uint16")
}


def _spread(values: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point is for the whole tensor, for each place along an axis, or for each block along it."""
    if values.numel() == 1:
        return values.reshape(())
    if block_size:
        return values.repeat_interleave(block_size, axis).narrow(axis, 0, x.shape[axis])
    return values.reshape(-1, *[1] * (x.dim() - 1 - axis % x.dim()))


def _rounded(x: Tensor, scale: Tensor, zero_point: Tensor, kind: str) -> Tensor:
    if kind not in _RANGES:
        raise TypeError(f"tensors of {kind} are not supported")
    steps = x / scale
    whole = steps.round()
    if steps.requires_grad and not torch.compiler.is_exporting():
        whole = whole.detach() + (steps - steps.detach())
    return (whole + zero_point).clamp(*_RANGES[kind])


@op("QuantizeLinear")
def quantise(
    x: Tensor,
    scale: Tensor,
    zero_point: Array | None = None,
    *,
    like: Tensor,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    kind = type_name(output_dtype or onnx.TensorProto.UINT8) if zero_point is None else zero_point.dtype.name
    zeros = as_tensor(np.asarray(0 if zero_point is None else zero_point, np.float32), like)
    return _rounded(x, _spread(scale, x, axis, block_size), _spread(zeros, x, axis, block_size), kind)


@op("DequantizeLinear")
def dequantise(
    x: Tensor,
    scale: Tensor,
    zero_point: Array | Tensor | None = None,
    *,
    like: Tensor,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    x = x.to(like.dtype)
    if zero_point is not None:
        zeros = zero_point if isinstance(zero_point, Tensor) else as_tensor(zero_point.astype(np.float32), like)
        x = x - _spread(zeros, x, axis, block_size)
    return x * _spread(scale, x, axis, block_size)


@op("DynamicQuantizeLinear")
def quantise_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = x.detach().min().clamp_max(0), x.detach().max().clamp_min(0)
    scale = torch.where(high > low, (high - low) / 255, 1)
    zero_point = (-low / scale).clamp(0, 255).round()
    return _rounded(x, scale, zero_point, "uint8"), scale, zero_point
