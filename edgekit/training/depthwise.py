"""Faster gradients for depthwise convolutions in bf16 on a CPU.

oneDNN has no bf16 kernel for the input's gradient with a stride, and its fallback takes half of a MobileNet's step.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import grad
from torch.overrides import TorchFunctionMode


class FastDepthwise(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7 and torch.is_grad_enabled() and _is_slow(*args):
            images, weight, bias, stride, padding, *_ = args
            output = _Depthwise.apply(images.bfloat16(), weight.bfloat16(), tuple(stride), tuple(padding))
            return output if bias is None else output + bias.bfloat16()[:, None, None]
        return func(*args, **kwargs or {})


def _is_slow(
    images: Tensor, weight: Tensor, bias: object, stride: Any, padding: Any, dilation: Any, groups: int
) -> bool:
    if images.dim() != 4 or groups == 1 or weight.shape[:2] != (groups, 1) or not torch.is_autocast_enabled("cpu"):
        return False
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in (stride, padding, dilation)):
        return False
    is_plain = max(dilation) == 1 and all(pad < side for pad, side in zip(padding, weight.shape[2:], strict=True))
    return is_plain and (max(stride) > 1 or max(weight.shape[2:]) > 3)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(images, weight)
        ctx.stride, ctx.padding = stride, padding
        return torch.conv2d(images, weight, None, stride, padding, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (images, weight), stride, padding = ctx.saved_tensors, ctx.stride, ctx.padding
        margins = [side - 1 - pad for side, pad in zip(weight.shape[2:], padding, strict=True)]
        # With zeros between its values, the gradient is that of a stride of one, which is a convolution itself.
        sides = [length + pad - margin for length, pad, margin in zip(images.shape[2:], padding, margins, strict=True)]
        spread = gradient.new_zeros(len(images), *sides, len(weight)).permute(0, 3, 1, 2)
        spread[:, :, :: stride[0], :: stride[1]] = gradient
        of_images = torch.conv2d(spread, weight.flip(2, 3), None, 1, margins, 1, len(weight))
        # Beyond 3x3, the weight's gradient is quicker in fp32.
        kind = torch.float32 if max(weight.shape[2:]) > 3 else images.dtype
        of_weight = grad.conv2d_weight(
            images.to(kind), weight.shape, gradient.to(kind), stride, padding, 1, len(weight)
        )
        return of_images, of_weight.to(weight.dtype), None, None
