"""Which part of a user's model a converter stumbled on, and why."""

import re
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from edgekit.core.errors import EdgekitError, first_line

# Where a copy of a module that is made for tracing keeps its name in the model.
TRACED_NAME = "edgekit_name"
_OP = re.compile(r"\b(?:torch\.ops\.)?(?!torch\.)([a-z_]\w*)(?:\.|::)(\w+)")
_MLIR_ERROR = re.compile(r"(.*?):(\d+):\d+: error: (.*)")
_MISSING_OP = re.compile(r"(?:failed to legalize operation '\w+\.|TF Select ops: )(\w+)")
_TRACED_LINE = re.compile(r'File "(.*)", line (\d+), in forward')
_VALUE_IN_PYTHON = (
    "it reads a tensor's value in Python, as with `if`, int() or .item(), and a file cannot follow that;"
    " use torch.where or torch.cond, and keep shapes fixed"
)
# By what the error says.
_CAUSES = {
    r"higher_order\.(while_loop|scan|map)": "the converter has no loops; write a Python loop of a fixed length",
    r"NonConcreteBooleanIndex|aten\.(nonzero|masked_select|_?unique)": (
        "the shape of its result depends on a tensor's values, and a file's shapes are fixed; use a mask"
    ),
    r"data-dependent|_local_scalar_dense|aten\.item": _VALUE_IN_PYTHON,
    r"\.numpy\(\) is not supported": "it computes in NumPy, which cannot be traced",
}
_LONGEST_CAUSE, _MOST_SUSPECTS = 160, 3


@contextmanager
def running_modules(model: nn.Module) -> Iterator[list[str]]:
    """A list that holds the names of the modules that are running, with the innermost last."""
    running, names = [""], {module: name for name, module in model.named_modules()}

    def leave(*arguments: object) -> None:
        running.pop()

    with ExitStack() as hooks, torch.no_grad():
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(lambda of, _: running.append(names[of])))
            hooks.enter_context(module.register_forward_hook(leave))
        yield running


def title(model: nn.Module, name: str) -> str:
    return f"{name or 'the model'} ({type(model.get_submodule(name)).__name__})"


@contextmanager
def blaming(model: nn.Module, inputs: Sequence[Tensor]) -> Iterator[None]:
    """Turns a converter's pages into one line."""
    try:
        yield
    except Exception as error:
        causes = list(_causes(error))
        # Exporters wrap what the model itself raises.
        if own := next((cause for cause in causes if isinstance(cause, EdgekitError)), None):
            raise EdgekitError(*own.args) from None
        if isinstance(error, MemoryError | OSError):
            raise
        failing, reason = _find_failing_module(model, inputs, causes), _reason(causes)
        raise ValueError(f"{failing} cannot be converted: {reason}" if failing else reason) from error


class _Watcher(TorchDispatchMode):
    """Notes the innermost modules that run each op, and each line of code."""

    supports_higher_order_operators = True

    def __init__(self, running: list[str]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._running = running
        self.module_of_op: dict[tuple[str, ...], str] = {}
        self.modules_at: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """torch.cond compiles its branches."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = str(func) if "." in str(func) else f"higher_order.{func}"
        self.module_of_op.setdefault(tuple(name.split(".")[:2]), self._running[-1])
        for frame, line in traceback.walk_stack(None):
            self.modules_at[frame.f_code.co_filename, line][self._running[-1]] = None
        return func(*args, **(kwargs or {}))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _find_failing_module(model: nn.Module, inputs: Sequence[Tensor], causes: list[BaseException]) -> str | None:
    """The op or the line that the error names and its module, or else the module whose own code was being traced."""
    with running_modules(model) as running, _Watcher(running) as watcher, suppress(Exception):
        model(*map(torch.clone, inputs))
    text = "\n".join(map(str, reversed(causes)))
    # These errors print tensors' types and dialects, which would pass for the names of ops.
    if place := _MLIR_ERROR.search(text.partition("passes: ")[2]):
        return _one_of(model, watcher.modules_at[place[1], int(place[2])])
    if missing := _MISSING_OP.search(text):
        kinds = {name: type(module).__name__.lower() for name, module in model.named_modules()}
        return _one_of(model, [name for name, kind in kinds.items() if kind == missing[1].lower()])
    if traced := _traced_modules(model, causes):
        return f"the code of {title(model, traced[-1])}"
    for op in _OP.findall(text):
        if op in watcher.module_of_op:
            return f"the op {'.'.join(op)} in {title(model, watcher.module_of_op[op])}"
    lines = _TRACED_LINE.findall(text)
    return _one_of(model, watcher.modules_at[lines[-1][0], int(lines[-1][1])]) if lines else None


def _one_of(model: nn.Module, names: Iterable[str]) -> str:
    suspects = [title(model, name) for name in names]
    return " or ".join(suspects[:_MOST_SUSPECTS] + ["a later one"] * (len(suspects) > _MOST_SUSPECTS))


def _traced_modules(model: nn.Module, causes: list[BaseException]) -> list[str]:
    """Those whose `forward` was running, with the innermost last."""
    own = {id(module): name for name, module in model.named_modules()}
    frames = [frame for cause in causes for frame, _ in traceback.walk_tb(cause.__traceback__)]
    selves = [next(iter(frame.f_locals.values()), None) for frame in frames if frame.f_code.co_name == "forward"]
    names = (getattr(module, TRACED_NAME, own.get(id(module))) for module in selves)
    return [name for name in names if name is not None]


def _reason(causes: list[BaseException]) -> str:
    text = "\n".join(f"{type(cause).__name__} {cause}" for cause in causes)
    if known := next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, text)), None):
        return known
    if op := _MISSING_OP.search(text):
        return f"TFLite has no {op[1]} of this kind"
    # MLIR goes on to print the op.
    line = re.sub(r": %\w+ = .*", "", first_line(causes[-1]).rpartition(" error: ")[2])
    return line if len(line) <= _LONGEST_CAUSE else f"{line[:_LONGEST_CAUSE]}..."
