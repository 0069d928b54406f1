"""Runs exported files against PyTorch, on the sample and on inputs that tracing did not see."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edgekit.bundle.tolerance import FP32_TOLERANCE, MOST_ROUNDING, relative_error, rounding_tolerance
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.quiet import quiet
from edgekit.export.divergence import first_difference
from edgekit.export.rounding import float64_outputs, largest_moves, outputs_of, sigmoid_moves
from edgekit.export.runners import Runner
from edgekit.export.unseen import unseen_inputs

_REFUSED = "the model cannot be exported"
# About what a layer's sums lose in float32. An integer has no small errors to hide, so its ties are sought more widely.
_FLOAT_NUDGE, _INTEGER_NUDGE = 2e-6, 1e-5


class Reference:
    """What PyTorch gives for one set of inputs."""

    def __init__(self, model: nn.Module, inputs: Sequence[Tensor], is_traced: bool = True) -> None:
        self._model, self.inputs, self._is_traced = model, list(inputs), is_traced
        self.outputs = outputs_of(model, inputs)

    @property
    def is_finite(self) -> bool:
        return all(bool(output.isfinite().all()) for output in self.outputs)

    def check_exportable(self) -> None:
        if not self.outputs or any(output.is_complex() or not output.numel() for output in self.outputs):
            raise EdgekitError(f"{_REFUSED}: it must return tensors of real numbers, with none of them empty")
        if not self.is_finite:
            raise EdgekitError(f"{_REFUSED}: it gives NaN or infinity in PyTorch, so that no file can be checked")

    def unseen(self) -> list["Reference"]:
        def is_accepted(inputs: list[Tensor]) -> bool:
            with suppress(Exception):
                return Reference(self._model, inputs).is_finite
            return False

        return [Reference(self._model, inputs, False) for inputs in unseen_inputs(self.inputs, is_accepted)]

    def check(self, file: Runner) -> list[NDArray[np.float32]]:
        """Returns the file's outputs."""
        with explained(f"{_REFUSED}: {file.path.name} fails to run{self._occasion}"), quiet():
            found = [np.asarray(output, np.float32) for output in file.outputs(self.inputs)]
        for number, (output, expected) in enumerate(zip(found, self.outputs, strict=True)):
            measure = self._float_difference if expected.is_floating_point() else self._integer_difference
            if difference := measure(number, output):
                which = f" in output {number}" * (len(found) > 1)
                raise EdgekitError(
                    f"{_REFUSED}: {file.path.name} differs from PyTorch{which}{self._occasion}"
                    f" {difference}{self._cause(file, number)}"
                )
        return found

    @property
    def _occasion(self) -> str:
        return "" if self._is_traced else " on an input that tracing did not see,"

    @cached_property
    def _exact(self) -> list[Tensor]:
        """A model that cannot run in float64 gets no allowance."""
        with suppress(Exception):
            return float64_outputs(self._model, self.inputs)
        return self.outputs

    def _rounding(self, number: int) -> float:
        """Of PyTorch's own float32."""
        return relative_error(_floats(self.outputs[number]), _floats(self._exact[number]))

    def _float_difference(self, number: int, found: NDArray[Any]) -> str | None:
        if (error := relative_error(found, _floats(self.outputs[number]))) <= FP32_TOLERANCE:
            return None
        rounding = self._rounding(number)
        if relative_error(found, _floats(self._exact[number])) <= rounding_tolerance(rounding):
            return None
        # A made-up input may lie where the model means nothing.
        if not self._is_traced and rounding_tolerance(rounding) == MOST_ROUNDING and self._is_repeatable:
            return None
        if error == float("inf"):
            return "by its shape, or by giving NaN or infinity"
        if self._is_repeatable and self._is_due_to_ties_or_sigmoid(number, found):
            return None
        return f"by {error:.1e} of the largest output, where PyTorch's own rounding is {rounding:.0e}"

    def _is_due_to_ties_or_sigmoid(self, number: int, found: NDArray[Any]) -> bool:
        expected = _floats(self.outputs[number]).ravel()
        moves = 2 * largest_moves(self._model, self.inputs, number, _FLOAT_NUDGE).numpy().ravel()
        # After a jump in an early layer, which outputs move is chance.
        anywhere = np.clip(moves.max(), *np.abs(expected).max() * np.array([FP32_TOLERANCE, MOST_ROUNDING]))
        allowed = np.maximum(moves, anywhere) + sigmoid_moves(self._model, self.inputs, number).numpy().ravel()
        return bool((np.abs(found.ravel() - expected) <= allowed).all())

    def _integer_difference(self, number: int, found: NDArray[Any]) -> str | None:
        expected = _floats(self.outputs[number]).ravel()
        if found.size != expected.size:
            return "by its shape"
        wrong = found.ravel() != expected
        if wrong.any() and self._is_repeatable:
            wrong &= largest_moves(self._model, self.inputs, number, _INTEGER_NUDGE).numpy().ravel() == 0
        return f"at {wrong.sum():,} of {wrong.size:,} values" if wrong.any() else None

    @cached_property
    def _is_repeatable(self) -> bool:
        return all(map(torch.equal, self.outputs, outputs_of(self._model, self.inputs)))

    def _cause(self, file: Runner, number: int) -> str:
        cause = "" if self._is_repeatable else "; the model is random or keeps state, as two runs of it differ"
        tolerance = rounding_tolerance(self._rounding(number)) if self._is_repeatable else FP32_TOLERANCE
        # The mismatch is still reported if the search fails, as it may for want of memory.
        with suppress(Exception), quiet():
            if layer := first_difference(self._model, self.inputs, number, file.every_tensor(self.inputs), tolerance):
                return f"; the first layer that differs is {layer}{cause}"
        return cause


def _floats(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.float().numpy()
