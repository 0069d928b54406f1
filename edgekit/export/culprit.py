"""Which part of a user's model a converter stumbled on."""

import re
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

_OP = re.compile(r"\b(?:torch\.ops\.)?(?!torch\.)([a-z_]\w*)(?:\.|::)(\w+)")


class _Watcher(TorchDispatchMode):
    """Notes the innermost module that first runs each op."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.running, self.module_of = list[str](), dict[tuple[str, ...], str]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.module_of.setdefault(tuple(str(func).split(".")[:2]), self.running[-1])
        return func(*args, **(kwargs or {}))


def find_culprit(model: nn.Module, inputs: Sequence[Tensor], error: BaseException) -> str | None:
    """The op that the error names and its module, or else the module whose own code was being traced."""
    watcher = _Watcher()
    titles = {module: f"{name or 'the model'} ({type(module).__name__})" for name, module in model.named_modules()}

    def leave(*arguments: object) -> None:
        watcher.running.pop()

    with ExitStack() as hooks, torch.no_grad():
        for module in titles:
            hooks.enter_context(module.register_forward_pre_hook(lambda of, _: watcher.running.append(titles[of])))
            hooks.enter_context(module.register_forward_hook(leave))
        with watcher:
            model(*inputs)
    for op in _OP.findall(str(error)):
        if op in watcher.module_of:
            return f"the op {'.'.join(op)} in {watcher.module_of[op]}"
    by_code = {getattr(type(module).forward, "__code__", None): title for module, title in reversed(titles.items())}
    traced = [by_code[frame.f_code] for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code in by_code]
    return f"the code of {traced[-1]}" if traced else None
