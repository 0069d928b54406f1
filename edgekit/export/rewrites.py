"""While a model is traced, replaces the ops that a converter gets wrong or lacks.

It goes by the op that is called, so it serves modules, functional calls and the ATen graphs of model files alike.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from edgekit.export.resizing import Format, Resizer
from edgekit.export.transposed import transposed_convolution, transposed_convolution_for_onnx

_UPSAMPLE = re.compile(r"_?upsample_(nearest|nearest_exact|linear|bilinear|trilinear|bicubic)\dd(_aa)?")
_TRANSPOSED = ("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")


class Rewrites(TorchFunctionMode):
    def __init__(self, target: Format) -> None:
        super().__init__()
        self.resizer = Resizer(target)
        self._transposed = transposed_convolution if target == "tflite" else transposed_convolution_for_onnx

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # Dynamo is capturing the branches of a torch.cond, which come here again when they are run.
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        return (self._replacement(func) or func)(*args, **kwargs)

    @contextmanager
    def applied_to(self, model: nn.Module) -> Iterator[None]:
        """Only while the model runs, as an exporter goes on to run ops of its own."""
        with ExitStack() as hooks, ExitStack() as running:

            def enter(*arguments: object) -> None:
                running.enter_context(self)

            hooks.enter_context(model.register_forward_pre_hook(enter))
            hooks.enter_context(model.register_forward_hook(lambda *_: running.close(), always_call=True))
            yield

    def _replacement(self, func: Any) -> Callable[..., Any] | None:
        name = getattr(func, "__name__", "").partition(".")[0]
        if func is functional.interpolate:
            return self.resizer.interpolate
        if match := _UPSAMPLE.fullmatch(name):
            return lambda *args: self._upsample(match[1].replace("_", "-"), bool(match[2]), *args)
        if func is torch.ops.higher_order.cond:
            return self._both_branches
        if name in _TRANSPOSED:
            return self._transposed
        return self._convolution if name == "convolution" else None

    def _upsample(self, mode: str, antialias: bool, input: Tensor, size: Any, *rest: Any) -> Tensor:
        """ATen's take the scales as one list or one by one, after `align_corners` in the modes that blend."""
        align_corners, *scales = (None, *rest) if mode.startswith("nearest") else rest
        scales = list(scales[0]) if scales and isinstance(scales[0], Sequence) else scales
        if scales and None not in scales:
            return self.resizer.interpolate(input, None, scales, mode, align_corners, antialias=antialias)
        return self.resizer.interpolate(input, size, None, mode, align_corners, antialias=antialias)

    def _both_branches(self, test: Any, then: Any, otherwise: Any, operands: Sequence[Any]) -> Any:
        """The converter has no `if`. The branches of a torch.cond have no side effects, so both may run."""

        def choose(first: Tensor, second: Tensor) -> Tensor:
            if first.shape != second.shape:
                raise ValueError("the branches of its torch.cond give different shapes")
            return torch.where(torch.as_tensor(test).reshape(()).bool(), first, second)

        with self:
            return tree_map(choose, then(*operands), otherwise(*operands))

    def _convolution(self, *args: Any) -> Tensor:
        input, weight, bias, stride, padding, dilation, is_transposed, output_padding, groups = args
        if is_transposed:
            return self._transposed(input, weight, bias, stride, padding, output_padding, groups, dilation)
        return torch.convolution(*args)
