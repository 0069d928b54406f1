"""Ops along whole axes."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from edgekit.models.onnx.ops.table import op

# From a tensor and its axes, to one that keeps those with a size of 1.
Reduction = Callable[[Tensor, list[int]], Tensor]


def _extreme(x: Tensor, axes: list[int], is_largest: bool) -> Tensor:
    if x.numel():
        return x.amax(axes, True) if is_largest else x.amin(axes, True)
    if x.dtype == torch.bool:
        return x.any(axes, True) if is_largest else x.all(axes, True)
    low, high = (-math.inf, math.inf) if x.is_floating_point() else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    return torch.full_like(x.sum(axes, True), low if is_largest else high)


_REDUCTIONS: dict[str, Reduction] = {
    "L1": lambda x, axes: x.abs().sum(axes, True),
    # Unlike a square root, this has a finite gradient at zero.
    "L2": lambda x, axes: torch.linalg.vector_norm(x if x.is_floating_point() else x.double(), 2, axes, True),
    "LogSum": lambda x, axes: x.sum(axes, True).log(),
    "LogSumExp": lambda x, axes: x.logsumexp(axes, True),
    "Max": functools.partial(_extreme, is_largest=True),
    "Mean": lambda x, axes: (x if x.is_floating_point() else x.double()).mean(axes, True),
    "Min": functools.partial(_extreme, is_largest=False),
    "Prod": lambda x, axes: functools.reduce(lambda part, axis: part.prod(axis, True), axes, x),
    "Sum": lambda x, axes: x.sum(axes, True),
    "SumSquare": lambda x, axes: (x * x).sum(axes, True),
}


def _register(name: str, reduction: Reduction) -> None:
    @op(f"Reduce{name}")
    def reduce(x: Tensor, axes: list[int] | None = None, *, keepdims: int, noop_with_empty_axes: int = 0) -> Tensor:
        if not (axes := axes or list(range(0 if noop_with_empty_axes else x.dim()))):
            # What comes before and after the sum, such as a square, still applies.
            return reduction(x[None], [0])[0].to(x.dtype)
        result = reduction(x, axes).to(x.dtype)
        return result if keepdims else result.squeeze(axes)


for _name, _reduction in _REDUCTIONS.items():
    _register(_name, _reduction)


@op("ArgMax")
def arg_max(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return x.shape[axis] - 1 - x.flip(axis).argmax(axis, bool(keepdims))
    return x.argmax(axis, bool(keepdims))


@op("ArgMin")
def arg_min(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return x.shape[axis] - 1 - x.flip(axis).argmin(axis, bool(keepdims))
    return x.argmin(axis, bool(keepdims))


@op("TopK")
def top_k(x: Tensor, k: list[int] | int, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Tensor, Tensor]:
    count = k[0] if isinstance(k, list) else k
    if torch.compiler.is_exporting():
        return x.topk(count, axis, bool(largest))
    # Of equal values the first must win, as it does in TFLite. PyTorch's own topk does not promise that.
    values, indices = x.sort(dim=axis, descending=bool(largest), stable=True)
    return values.narrow(axis, 0, count), indices.narrow(axis, 0, count)


@op("CumSum")
def cumulative_sum(x: Tensor, axis: list[int] | int, *, exclusive: int, reverse: int) -> Tensor:
    return _running(torch.cumsum, 0, x, axis, exclusive, reverse)


@op("CumProd")
def cumulative_product(x: Tensor, axis: list[int] | int, *, exclusive: int, reverse: int) -> Tensor:
    return _running(torch.cumprod, 1, x, axis, exclusive, reverse)


def _running(
    function: Callable[..., Tensor], first: int, x: Tensor, axis: list[int] | int, exclusive: int, reverse: int
) -> Tensor:
    axis = axis[0] if isinstance(axis, list) else axis
    totals = function(x.flip(axis) if reverse else x, axis, dtype=x.dtype)
    if exclusive:
        start = torch.full_like(totals.narrow(axis, 0, 1), first)
        totals = torch.cat([start, totals.narrow(axis, 0, x.shape[axis] - 1)], axis)
    return totals.flip(axis) if reverse else totals


def _along(function: Callable[[Tensor, int], Tensor], x: Tensor, axis: int, opset: int) -> Tensor:
    """Before opset 13, `axis` and all after it count as one."""
    if opset >= 13 or axis % x.dim() == x.dim() - 1:
        return function(x, axis)
    return function(x.flatten(axis), -1).reshape(x.shape)


@op("Softmax")
def softmax(x: Tensor, *, axis: int, opset: int) -> Tensor:
    return _along(torch.softmax, x, axis, opset)


@op("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int, opset: int) -> Tensor:
    return _along(torch.log_softmax, x, axis, opset)


@op("Hardmax")
def hardmax(x: Tensor, *, axis: int, opset: int) -> Tensor:
    return _along(lambda of, along: torch.zeros_like(of).scatter(along, of.argmax(along, True), 1), x, axis, opset)
