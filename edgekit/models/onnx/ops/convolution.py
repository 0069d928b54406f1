"""Convolutions that cannot be one of PyTorch's layers, such as those whose weights are computed."""

from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.shapes import padded
from edgekit.models.onnx.ops.table import op
from edgekit.models.onnx.ops.windows import Window, auto_padded, halves, window

Sides = list[int] | None


@op("WindowPad")
def window_pad(x: Tensor, *, of: Window, auto_pad: str) -> Tensor:
    """Not an op of ONNX's. It goes before a layer whose padding is uneven, or depends on the input's size."""
    return padded(x, auto_padded(of, auto_pad, x.shape[2:]).margins)


@op("Conv", weights=[1, 2])
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Sides = None,
    kernel_shape: Sides = None,
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of = window(weight.shape[2:], strides, dilations, pads)
    convolve = getattr(functional, f"conv{len(of.kernel)}d")
    result: Tensor = convolve(window_pad(x, of=of, auto_pad=auto_pad), weight, bias, of.strides, 0, of.dilations, group)
    return result


@op("ConvTranspose", weights=[1, 2])
def transposed_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Sides = None,
    kernel_shape: Sides = None,
    output_padding: Sides = None,
    output_shape: Sides = None,
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of, sides = window(weight.shape[2:], strides, dilations, pads), x.shape[2:]
    convolve = getattr(functional, f"conv_transpose{len(sides)}d")
    full: Tensor = convolve(x, weight, None, of.strides, 0, 0, group, of.dilations)
    changes = []
    for axis, (before, after) in enumerate(of.margins):
        extra = output_padding[axis] if output_padding else 0
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[axis - len(sides)] if output_shape else sides[axis] * of.strides[axis]
            total = full.shape[axis + 2] + extra - wanted
            before, after = halves(total, auto_pad) if total >= 0 else (0, total * bool(output_shape))  # noqa: PLW2901
        changes.append((-before, extra - after))
    result = padded(full, changes)
    return result if bias is None else result + bias.reshape(-1, *[1] * len(sides))


@op("Col2Im")
def columns_to_image(
    x: Tensor,
    sides: list[int],
    kernel: list[int],
    *,
    dilations: Sides = None,
    pads: Sides = None,
    strides: Sides = None,
) -> Tensor:
    of = window(kernel, strides, dilations, pads)
    with_margins = [side + sum(margin) for side, margin in zip(sides, of.margins, strict=True)]
    image = functional.fold(x, tuple(with_margins), tuple(of.kernel), tuple(of.dilations), 0, tuple(of.strides))
    return padded(image, [(-before, -after) for before, after in of.margins])
