"""Reading and writing at indices, which count from the end when they are negative."""

import math

import numpy as np
import torch
from torch import Tensor

from edgekit.models.onnx.ops.table import Operand, as_tensor, op

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


@op("NonNegative")
def non_negative(indices: Operand, *, side: int, like: Tensor) -> Tensor:
    """Not an op of ONNX's. It also goes before an embedding."""
    if isinstance(indices, Tensor):
        return torch.where(indices < 0, indices + side, indices)
    return as_tensor(np.where(indices < 0, indices + side, indices), like)


@op("Gather")
def gather(x: Tensor, indices: Operand, *, axis: int, like: Tensor) -> Tensor:
    axis %= x.dim()
    if isinstance(indices, np.ndarray) and indices.ndim == 0:
        return x.select(axis, int(indices))
    picked = x.index_select(axis, non_negative(indices, side=x.shape[axis], like=like).flatten())
    return picked.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@op("GatherElements")
def gather_elements(x: Tensor, indices: Operand, *, axis: int, like: Tensor) -> Tensor:
    return x.gather(axis, non_negative(indices, side=x.shape[axis], like=like).long())


@op("GatherND")
def gather_nd(x: Tensor, indices: Operand, *, like: Tensor, batch_dims: int = 0) -> Tensor:
    depth, batch = batch_dims + indices.shape[-1], x.shape[:batch_dims]
    rows = _rows(indices, x.shape[batch_dims:depth], like)
    if batch_dims:
        firsts = np.arange(math.prod(batch)) * math.prod(x.shape[batch_dims:depth])
        rows = rows + as_tensor(firsts.reshape(*batch, *[1] * (rows.dim() - batch_dims)), like)
    return x.flatten(0, depth - 1).index_select(0, rows.flatten()).reshape(rows.shape + x.shape[depth:])


def _rows(indices: Operand, sides: tuple[int, ...], like: Tensor) -> Tensor:
    """Each index, which lies along the last axis, as one number."""
    rows = non_negative(indices[..., 0], side=sides[0], like=like)
    for axis, side in enumerate(sides[1:], 1):
        rows = rows * side + non_negative(indices[..., axis], side=side, like=like)
    return rows


@op("ScatterElements", "Scatter")
def scatter_elements(
    x: Tensor, indices: Operand, updates: Tensor, *, axis: int, like: Tensor, reduction: str = "none"
) -> Tensor:
    places = non_negative(indices, side=x.shape[axis], like=like).long()
    if reduction == "none":
        return x.scatter(axis, places, updates)
    return x.scatter_reduce(axis, places, updates, _REDUCTIONS[reduction])


@op("ScatterND")
def scatter_nd(x: Tensor, indices: Operand, updates: Tensor, *, like: Tensor, reduction: str = "none") -> Tensor:
    depth = indices.shape[-1]
    rows, table = _rows(indices, x.shape[:depth], like).flatten(), x.reshape(math.prod(x.shape[:depth]), -1)
    updates = updates.reshape(len(rows), table.shape[1])
    if reduction == "none":
        return table.index_put((rows,), updates).reshape(x.shape)
    return table.scatter_reduce(0, rows[:, None].expand_as(updates), updates, _REDUCTIONS[reduction]).reshape(x.shape)


@op("OneHot")
def one_hot(indices: Tensor, depth: list[float] | float, values: Tensor, *, axis: int, like: Tensor) -> Tensor:
    side = int(np.ravel(depth)[0])
    is_on = non_negative(indices.long(), side=side, like=like)[..., None] == torch.arange(side, device=like.device)
    return torch.where(is_on, values[1], values[0]).movedim(-1, axis)


@op("NonZero", is_data_dependent=True)
def non_zero(x: Tensor) -> Tensor:
    return x.nonzero().T


@op("Compress", is_data_dependent=True)
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return (x.flatten() if axis is None else x).index_select(axis or 0, condition.nonzero()[:, 0])


@op("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    times = torch.arange(x.shape[time_axis], device=x.device)[:, None]
    sources = torch.where(times < lengths, lengths - 1 - times, times).movedim(0, time_axis)
    return x.gather(time_axis, sources.reshape(*sources.shape, *[1] * (x.dim() - 2)).expand_as(x))
