"""Normalisations."""

from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.shapes import padded
from edgekit.models.onnx.ops.table import op


def _per_channel(values: Tensor, x: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (x.dim() - 2))


@op("BatchNormalization", weights=[1, 2])
def batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float, momentum: float
) -> Tensor:
    factor = scale * (variance + epsilon).rsqrt()
    return (x - _per_channel(mean, x)) * _per_channel(factor, x) + _per_channel(bias, x)


@op("InstanceNormalization", weights=[1, 2])
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return functional.layer_norm(x, x.shape[2:], eps=epsilon) * _per_channel(scale, x) + _per_channel(bias, x)


@op("GroupNormalization", weights=[1, 2])
def group_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int) -> Tensor:
    # Before opset 21, there is a scale for each group.
    scale, bias = (of if len(of) == x.shape[1] else of.repeat_interleave(x.shape[1] // len(of)) for of in (scale, bias))
    return functional.group_norm(x, num_groups, scale, bias, epsilon)


@op("LayerNormalization", weights=[1, 2])
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, outputs: int
) -> tuple[Tensor, ...]:
    shape = x.shape[axis:]
    if scale.shape == shape and (bias is None or bias.shape == shape):
        result = functional.layer_norm(x, shape, scale, bias, epsilon)
    else:
        result = functional.layer_norm(x, shape, eps=epsilon) * scale + (0 if bias is None else bias)
    if outputs == 1:
        return (result,)
    axes = list(range(-len(shape), 0))
    return result, x.mean(axes, True), (x.var(axes, correction=0, keepdim=True) + epsilon).rsqrt()


@op("RMSNormalization", weights=[1])
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    return functional.rms_norm(x, list(x.shape[axis:]), eps=epsilon) * scale


@op("LpNormalization")
def lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    return functional.normalize(x, p, axis, eps=1e-30)


@op("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    squares = padded(x * x, [((size - 1) // 2, size // 2)] + [(0, 0)] * (x.dim() - 2))
    sums = sum((squares.narrow(1, start, x.shape[1]) for start in range(1, size)), squares.narrow(1, 0, x.shape[1]))
    return x / (sums * (alpha / size) + bias).pow(beta)
