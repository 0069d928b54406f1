"""Transposed convolutions in terms of those that TFLite has: undilated, and either unpadded or of SAME size."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

Sides = int | Sequence[int]


def transposed_convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sides = 1,
    padding: Sides = 0,
    output_padding: Sides = 0,
    groups: int = 1,
    dilation: Sides = 1,
) -> Tensor:
    """Takes the arguments of PyTorch's conv_transpose1d, 2d and 3d."""
    axes = weight.dim() - 2
    if input.dim() < weight.dim():
        return transposed_convolution(input[None], weight, bias, stride, padding, output_padding, groups, dilation)[0]
    strides, cuts, extras, gaps = (_each(sides, axes) for sides in (stride, padding, output_padding, dilation))
    reaches = [gap * (side - 1) + 1 for gap, side in zip(gaps, weight.shape[2:], strict=True)]

    # With no stride it is a plain convolution, which may be grouped and dilated.
    is_plain = max(strides) == 1 and not any(extras) and axes < 3
    if is_plain and all(cut < reach for cut, reach in zip(cuts, reaches, strict=True)):
        return torch.convolution(input, weight, bias, strides, cuts, gaps, True, extras, groups)
    # The converter takes some grouped ones for a resize.
    if groups > 1:
        biases = [None] * groups if bias is None else bias.chunk(groups)
        parts = zip(input.chunk(groups, 1), weight.chunk(groups), biases, strict=True)
        return torch.cat([transposed_convolution(*part, strides, cuts, extras, 1, gaps) for part in parts], 1)
    # It has none for volumes, which get a plain convolution of the input with zeros in between.
    if axes == 3:
        before = [reach - 1 - cut for reach, cut in zip(reaches, cuts, strict=True)]
        after = [side + extra for side, extra in zip(before, extras, strict=True)]
        spaced = _padded(_spread(input, strides), before, after)
        return functional.conv3d(spaced, weight.flip(2, 3, 4).transpose(0, 1), bias, dilation=gaps)

    def convolve(bias: Tensor | None, cuts: list[int]) -> Tensor:
        return torch.convolution(input, _spread(weight, gaps), bias, strides, cuts, [1] * axes, True, [0] * axes, 1)

    if not any(extras) and [reach - 2 * cut for reach, cut in zip(reaches, cuts, strict=True)] == strides:
        return convolve(bias, cuts)
    before, after = [-cut for cut in cuts], [extra - cut for extra, cut in zip(extras, cuts, strict=True)]
    if bias is None or max(after) <= 0:
        return _padded(convolve(bias, [0] * axes), before, after)
    # Output padding past the last kernel's reach holds only the bias.
    return _padded(convolve(None, [0] * axes), before, after) + bias.reshape(-1, *[1] * axes)


def transposed_convolution_for_onnx(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sides = 1,
    padding: Sides = 0,
    output_padding: Sides = 0,
    groups: int = 1,
    dilation: Sides = 1,
) -> Tensor:
    """For ONNX Runtime, which takes all but an unbatched input, and an output padding as large as the stride."""
    strides, cuts, extras, gaps = (_each(of, weight.dim() - 2) for of in (stride, padding, output_padding, dilation))
    if input.dim() < weight.dim() or any(extra >= step for extra, step in zip(extras, strides, strict=True)):
        return transposed_convolution(input, weight, bias, strides, cuts, extras, groups, gaps)
    return torch.convolution(input, weight, bias, strides, cuts, gaps, True, extras, groups)


def _padded(values: Tensor, before: Sequence[int], after: Sequence[int]) -> Tensor:
    """By the last axes. A negative amount crops."""
    sides = [side for pair in reversed(list(zip(before, after, strict=True))) for side in pair]
    return functional.pad(values, sides) if any(sides) else values


def _each(sides: Sides, axes: int) -> list[int]:
    listed = [sides] if isinstance(sides, int) else list(sides)
    return listed * axes if len(listed) == 1 else listed


def _spread(values: Tensor, gaps: Sequence[int]) -> Tensor:
    """With zeros between its elements, on the axes from the third on."""
    for axis, gap in enumerate(gaps, 2):
        if gap > 1:
            spaced = torch.stack([values, *[torch.zeros_like(values)] * (gap - 1)], axis + 1).flatten(axis, axis + 1)
            values = spaced.narrow(axis, 0, spaced.shape[axis] - gap + 1)
    return values
