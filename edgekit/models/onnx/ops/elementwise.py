"""Arithmetic, comparisons, activations and casts."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.table import Operand, as_tensor, op, type_name, working_type

_SAME_NAME = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor IsNaN Log Log1p Neg Reciprocal"
_SAME_NAME += " Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
_UNARY: dict[str, Callable[[Tensor], Tensor]] = {name: getattr(torch, name.lower()) for name in _SAME_NAME.split()} | {
    "BitwiseNot": torch.bitwise_not,
    "HardSwish": functional.hardswish,
    "Mish": functional.mish,
    "Not": torch.logical_not,
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
}
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": torch.add,
    "And": torch.logical_and,
    "BitwiseAnd": torch.bitwise_and,
    "BitwiseOr": torch.bitwise_or,
    "BitwiseXor": torch.bitwise_xor,
    "Equal": torch.eq,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Or": torch.logical_or,
    "Sub": torch.sub,
    "Sum": torch.add,
    "Xor": torch.logical_xor,
}


def _register_unary(name: str, function: Callable[[Tensor], Tensor]) -> None:
    @op(name)
    def unary(x: Tensor) -> Tensor:
        return function(x)


def _register_binary(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @op(name)
    def binary(*operands: Tensor) -> Tensor:
        return functools.reduce(function, operands)


for _name, _unary in _UNARY.items():
    _register_unary(_name, _unary)
for _name, _binary in _BINARY.items():
    _register_binary(_name, _binary)


@op("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@op("Dropout")
def dropout(
    x: Tensor, ratio: float | None = None, training_mode: bool = False, *, outputs: int, seed: int = 0, is_test: int = 1
) -> tuple[Tensor, ...]:
    if training_mode and ratio != 0:
        raise ValueError("it drops values at random; export the model in evaluation mode")
    return (x, torch.ones_like(x, dtype=torch.bool)) if outputs > 1 else (x,)


@op("Cast")
def cast(x: Tensor, *, to: int, like: Tensor) -> Tensor:
    return x.to(working_type(type_name(to), like))


@op("CastLike")
def cast_like(x: Tensor, other: Tensor) -> Tensor:
    return x.to(other.dtype)


@op("Div")
def divide(x: Tensor, y: Tensor) -> Tensor:
    """An integer layer gives its whole numbers as floats, so either operand may be the one to tell."""
    return x / y if x.is_floating_point() and y.is_floating_point() else torch.div(x, y, rounding_mode="trunc")


@op("Mod")
def modulo(x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    return torch.fmod(x, y) if fmod else torch.remainder(x, y)


@op("Pow")
def power(x: Tensor, exponent: Operand, *, like: Tensor) -> Tensor:
    return x.pow(_number_or_tensor(exponent, like)).to(x.dtype)


@op("Mean")
def mean(*operands: Tensor) -> Tensor:
    return functools.reduce(torch.add, operands) / len(operands)


@op("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(condition, x, y)


@op("IsInf")
def is_infinite(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    return (x == -torch.inf) & bool(detect_negative) | (x == torch.inf) & bool(detect_positive)


@op("Clip")
def clip(x: Tensor, min: Operand | None = None, max: Operand | None = None, *, like: Tensor) -> Tensor:
    low, high = (None if bound is None else _number_or_tensor(bound, like) for bound in (min, max))
    if isinstance(low, float) and isinstance(high, float) and low < high:
        # Converters know this form as ReLU6.
        return functional.hardtanh(x, low, high)
    x = x if low is None else x.clamp_min(low)
    return x if high is None else x.clamp_max(high)


def _number_or_tensor(value: Operand | float, like: Tensor) -> Tensor | float:
    if isinstance(value, float | Tensor):
        return value
    return value.item() if value.ndim == 0 else as_tensor(value, like)


@op("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.leaky_relu(x, alpha)


@op("PRelu", weights=[1])
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    sides = [1] * (x.dim() - slope.dim()) + list(slope.shape)
    if x.is_floating_point() and x.dim() > 1 and sides[1] == slope.numel():
        return functional.prelu(x, slope.flatten().to(x.dtype))
    return torch.where(x < 0, x * slope, x)


@op("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    if abs(alpha - 1 / 6) < 1e-7 and beta == 0.5:
        return functional.hardsigmoid(x)
    return (x * alpha + beta).clamp(0, 1)


@op("Elu")
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.elu(x, alpha)


@op("Celu")
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return functional.celu(x, alpha)


@op("Selu")
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return functional.elu(x, alpha) * gamma


@op("Gelu")
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    return functional.gelu(x, approximate=approximate)


@op("Swish")
def swish(x: Tensor, *, alpha: float) -> Tensor:
    return functional.silu(x) if alpha == 1 else x * torch.sigmoid(x * alpha)


@op("Shrink")
def shrink(x: Tensor, *, bias: float, lambd: float) -> Tensor:
    return torch.where(x.abs() > lambd, x - x.sign() * bias, 0).to(x.dtype)


@op("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return torch.where(x > alpha, x, 0)
