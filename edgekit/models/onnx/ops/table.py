"""The table of ONNX ops. Each is a function of the node's inputs, in order, and its attributes, by name.

What ONNX moved from an attribute to an input, such as `axes`, is thus the same parameter in every opset.
A parameter's annotation says what it is given:

- `Tensor`: a tensor.
- `Array`: a NumPy array, and anything else plain Python values. An exported file cannot compute these.
- `Operand`: an array if the value follows from constants and shapes alone, and otherwise a tensor.

Three names are special: `opset`, `outputs` (how many the node has), and `like`, an empty tensor with the module's
device and float type.
"""

import inspect
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]
Operand = Tensor | Array
Kind = Literal["tensor", "operand", "array", "plain"]
Function = TypeVar("Function", bound=Callable[..., Any])

_FLOATS = ("float16", "bfloat16", "float32", "float64")
# PyTorch has next to no arithmetic in these.
_WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
_WHOLE = ("bool", "int8", "uint8", "int16", "int32", "int64")


@dataclass(frozen=True)
class Op:
    """Constants among the `weights` inputs are trained. With `is_data_dependent`, values decide the output's shape."""

    function: Callable[..., Any]
    weights: Sequence[int]
    is_data_dependent: bool

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def _kinds(self) -> list[Kind]:
        return [_kind(of.annotation) for of in self.parameters.values() if of.kind != of.KEYWORD_ONLY]

    def kind(self, position: int) -> Kind:
        return self._kinds[min(position, len(self._kinds) - 1)]


OPS: dict[str, Op] = {}


def op(*names: str, weights: Sequence[int] = (), is_data_dependent: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPS.update(dict.fromkeys(names, Op(function, weights, is_data_dependent)))
        return function

    return register


def _kind(annotation: Any) -> Kind:
    options = (annotation, *typing.get_args(annotation))
    if Tensor in options:
        return "operand" if Array in options else "tensor"
    return "array" if Array in options else "plain"


def working_type(name: str, like: Tensor) -> torch.dtype:
    """Every float type is computed in the module's own, so that a float16 file trains."""
    if name in _FLOATS:
        return like.dtype
    if name not in (*_WHOLE, *_WIDE_UNSIGNED):
        raise TypeError(f"tensors of {'strings' if name == 'object' else name} are not supported")
    return typing.cast(torch.dtype, getattr(torch, name if name in _WHOLE else "int64"))


def type_name(element_type: int) -> str:
    return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)


def as_tensor(value: Operand, like: Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return value.long() if str(value.dtype).removeprefix("torch.") in _WIDE_UNSIGNED else value
    dtype = working_type(value.dtype.name, like)
    return torch.from_numpy(np.array(value, str(dtype).removeprefix("torch."), order="C")).to(like.device)
