"""Finds the first layer at which an exported file parts from PyTorch.

A converter fuses and reorders ops, so a result of PyTorch's is looked for among all of the file's tensors. One that is
missing was only fused away if something that is computed from it is there.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from edgekit.export.failing_module import running_modules, title
from edgekit.models.tensors import tensors_in

_FIRST_LOOK = 64


@dataclass(eq=False)
class _Step:
    """An op on something that comes from the model's inputs."""

    module: str
    operation: str
    sources: list["_Step"]
    is_view: bool
    is_in_file: bool


def first_difference(
    model: nn.Module, inputs: Sequence[Tensor], output: int, file_tensors: Iterable[NDArray[Any]], tolerance: float
) -> str | None:
    """On the way to the output with that number."""
    given = [tensor.clone() for tensor in inputs]
    with running_modules(model) as running, _Recorder(running, given, file_tensors, tolerance) as recorder:
        result = tensors_in(model(*given))[output]
    if (last := recorder.step_of.get(result)) is None:
        return None
    last.is_in_file = False
    right, needed = set[_Step](), {last}
    for step in reversed(recorder.steps):
        if step.is_in_file or step in right:
            right |= {step, *step.sources}
        if step in needed:
            needed.update(step.sources)
    wrong = [step for step in recorder.steps if step in needed and step not in right] or [last]
    first = next((step for step in wrong if not step.is_view), wrong[0])
    if first.module and not any(model.get_submodule(first.module).children()):
        return title(model, first.module)
    earlier = [step.module for step in recorder.steps[: recorder.steps.index(first)] if step.module != first.module]
    after = f", after {earlier[-1]}" if earlier and earlier[-1] else ""
    return f"the op {first.operation} in {title(model, first.module)}{after}"


class _Recorder(TorchFunctionMode):
    def __init__(
        self, running: list[str], inputs: Sequence[Tensor], file_tensors: Iterable[NDArray[Any]], tolerance: float
    ) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self.step_of: Any = WeakIdKeyDictionary()
        for tensor in inputs:
            self.step_of[tensor] = None
        self._running, self._tolerance = running, tolerance
        self._by_size = defaultdict[int, list[NDArray[Any]]](list)
        for values in file_tensors:
            self._by_size[values.size].append(values.ravel())

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        operation = getattr(func, "__name__", "").partition(".")[0].strip("_")
        operands = [tensor for tensor in tensors_in((args, kwargs)) if tensor in self.step_of]
        sources = [self.step_of[tensor] for tensor in operands if self.step_of[tensor]]
        for tensor in tensors_in(args[0] if operation == "setitem" else result) if operands else ():
            is_view = tensor._is_view() and tensor is not operands[0]
            self.steps.append(_Step(self._running[-1], operation, sources, is_view, self._is_in_file(tensor)))
            self.step_of[tensor] = self.steps[-1]
        return result

    def _is_in_file(self, tensor: Tensor) -> bool:
        if not tensor.numel() or tensor.is_complex():
            return False
        values = tensor.detach().float().numpy()
        finite = values[np.isfinite(values)]
        # One value throughout says nothing about what it was computed from.
        if not finite.size or (values.size > 1 and values.min() == values.max()):
            return False
        allowed = self._tolerance * np.abs(finite).max() * tensor.is_floating_point()
        layouts = [values.ravel(), *([np.moveaxis(values, 1, -1).ravel()] if values.ndim > 2 else [])]
        return any(
            all(np.allclose(stored[:end], layout[:end], 0, allowed) for end in (_FIRST_LOOK, None))
            for stored in self._by_size[values.size]
            for layout in layouts
        )
