"""What rounding alone does to a model's outputs, so that it can be told from an error."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from edgekit.models.tensors import tensors_in

# In float64, a convolution first copies out every window of its input.
_MOST_UNFOLDED_VALUES = 1 << 28
_NUDGES = 3
# ONNX Runtime's sigmoid is a polynomial, whose error is this share of 1 however small the result is.
_SIGMOID_ERROR = 3e-7
_SIGMOIDS = (torch.ops.aten.sigmoid.default, torch.ops.aten.sigmoid_.default)


@torch.no_grad()
def outputs_of(model: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    return [output.detach() for output in tensors_in(model(*map(torch.clone, inputs)))]


def float64_outputs(model: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    wide = copy.deepcopy(model).double()
    with _InFloat64():  # type: ignore[no-untyped-call]
        return outputs_of(wide, [_widened(tensor) for tensor in inputs])


def largest_moves(model: nn.Module, inputs: Sequence[Tensor], output: int, nudge: float) -> Tensor:
    """How far each element of that output goes when the weights and inputs change by about that share of themselves.

    It shows the near ties, at which an argmax, a threshold or a quantiser makes a jump out of rounding.
    """
    usual = outputs_of(model, inputs)[output].double()
    moves = torch.zeros_like(usual)
    for seed in range(_NUDGES):
        # Each nudge is also made the other way, so that one of the two crosses a tie.
        for size in (nudge, -nudge):
            twin, given = copy.deepcopy(model), [tensor.clone() for tensor in inputs]
            generator = torch.Generator().manual_seed(seed)
            for tensor in filter(torch.is_floating_point, (*twin.parameters(), *given)):
                tensor.data *= 1 + size * torch.randn(tensor.shape, generator=generator)
            moves = moves.maximum((outputs_of(twin, given)[output].double() - usual).abs())
    return moves


def sigmoid_moves(model: nn.Module, inputs: Sequence[Tensor], output: int) -> Tensor:
    """How far an approximate sigmoid moves each element of that output. It matters where all are tiny scores."""
    with _OffsetSigmoid():  # type: ignore[no-untyped-call]
        moved = outputs_of(model, inputs)[output]
    return (moved - outputs_of(model, inputs)[output]).abs()


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.double() if value.dtype == torch.float32 else value
    return torch.float64 if value is torch.float32 else value


class _Mode(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """torch.cond compiles its branches."""
        return True


class _OffsetSigmoid(_Mode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.add_(_SIGMOID_ERROR) if func in _SIGMOIDS else result


class _InFloat64(_Mode):
    """Also where the model's own code asks for float32."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map(_widened, (args, kwargs or {}))
        if func is torch.ops.aten.convolution.default:
            image, weight, bias, *options = args
            if image.numel() * math.prod(weight.shape[2:]) > _MOST_UNFOLDED_VALUES:
                return func(image.float(), weight.float(), bias if bias is None else bias.float(), *options).double()
        return tree_map(_widened, func(*args, **kwargs))
