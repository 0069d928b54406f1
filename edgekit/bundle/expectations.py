"""What another engine's outputs can be held to.

Rounding moves a score a little, and may so change a label, an order or a threshold's answer altogether. The values
that hang on such a near-tie are found by moving the scores, and are left out of the comparison.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgekit.bundle.cutting import between, downstream, ops_between, with_outputs
from edgekit.bundle.graph import FLOAT_TYPES, is_quantised, operation_name, read_flatbuffer
from edgekit.bundle.litert import Array, LiteModel, as_floats
from edgekit.bundle.tolerance import FP16_TOLERANCE, INT8_TOLERANCES
from edgekit.core.errors import EdgekitError

# The ops whose result can jump, and which of their inputs decide it.
_WHOLE_NUMBERS = dict.fromkeys(("CAST", "ROUND", "FLOOR", "CEIL"), (0,))
_DECISIONS = {
    **_WHOLE_NUMBERS,
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "TOPK_V2", "SIGN"), (0,)),
    **dict.fromkeys(("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL"), (0, 1)),
    **dict.fromkeys(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TFLite_Detection_PostProcess"), (1,)),
}
_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
# Each takes some forty runs of the ops behind it. What follows a later one is left unchecked.
_MOST_DECISIONS = 16
# In float and in int8. A float model drifts much only at a few values, such as a logarithm's near zero, and by chance.
_DRIFTS = (8, 2)


class Expectations:
    """Of a TFLite file on one sample."""

    def __init__(self, path: Path, inputs: Sequence[NDArray[Any]]) -> None:
        self._model, self._inputs = read_flatbuffer(path), inputs
        self._graph = self._model.subgraphs[0]
        self._varying = downstream(self._graph, self._graph.inputs)
        self._ops = [(operation_name(self._model, op), op) for op in self._graph.operators]
        self._undecided: dict[float, NDArray[np.bool_]] = {}

    def checkable(self, outputs: Array, tolerance: float) -> Array:
        """The outputs, flat, with NaN for each value that an engine within `tolerance` need not repeat."""
        if not self._decisions and not self._random:
            return outputs.ravel()
        if tolerance not in self._undecided:
            self._undecided[tolerance] = self._find_undecided(tolerance)
        return np.where(self._undecided[tolerance], np.float32("nan"), outputs.ravel())

    def error(self, found: Array, expected: Array, tolerance: float) -> float:
        """As the runner works it out."""
        wanted = self.checkable(expected, tolerance)
        if found.size != wanted.size:
            return math.inf if np.isfinite(wanted).any() else 0
        return _relative_error(found.ravel(), wanted)

    def tolerance(self, usual: float, is_int8: bool) -> float:
        """For a file with no other model to go by. It allows for what stock LiteRT does not repeat itself."""
        drift, step = self._drift_and_step
        least, most = INT8_TOLERANCES if is_int8 else (usual, FP16_TOLERANCE)
        return max(float(np.clip(_DRIFTS[is_int8] * drift, least, most)), 2.01 * step)

    @cached_property
    def _drift_and_step(self) -> tuple[float, float]:
        """How far LiteRT's own kernels are from XNNPACK's, and the outputs' resolution, both over the largest."""
        decided = downstream(self._graph, (tensor for _, op, _ in self._decisions for tensor in op.outputs))
        scores = [tensor for *_, operands in self._decisions for tensor in operands]
        outputs = [tensor for tensor in self._graph.outputs if tensor not in decided | self._random]
        compared = list(dict.fromkeys([*outputs, *(tensor for tensor in scores if tensor not in decided)]))
        fast = {tensor: as_floats(values) for tensor, values in self._values(compared).items()}
        try:
            plain = self._values(compared, with_xnnpack=False)
        except EdgekitError:
            # Some kinds of weights have kernels only in XNNPACK.
            plain = fast
        drift = max((_relative_error(as_floats(plain[tensor]), fast[tensor]) for tensor in compared), default=0)
        largest = max((_largest(fast[tensor]) for tensor in outputs), default=0)
        step = max((self._step(tensor, fast[tensor]) for tensor in outputs), default=0)
        return drift, step / largest if largest else 0

    @cached_property
    def _decisions(self) -> list[tuple[str, Any, list[int]]]:
        """Each with the computed real numbers that it reads."""
        found = []
        for name, op in self._ops:
            if name in _DECISIONS and not (name == "CAST" and self._is_real(op.outputs[0])):
                operands = {op.inputs[place] for place in _DECISIONS[name]} & self._varying - set(self._graph.inputs)
                found += [(name, op, real)] if (real := sorted(filter(self._is_real, operands))) else []
        return found

    @cached_property
    def _random(self) -> set[int]:
        return downstream(self._graph, (tensor for name, op in self._ops if name in _RANDOM for tensor in op.outputs))

    def _is_real(self, number: int) -> bool:
        tensor = self._graph.tensors[number]
        return is_quantised(tensor) or tensor.type in FLOAT_TYPES

    def _step(self, output: int, values: Array) -> float:
        """Between two neighbouring values of an output that is float16, or is or was just now quantised."""
        if self._graph.tensors[output].type == schema.TensorType.FLOAT16:
            return _largest(values) * float(np.finfo(np.float16).eps)
        for name, op in reversed(self._ops):
            if output in op.outputs and name == "DEQUANTIZE" and is_quantised(self._graph.tensors[op.inputs[0]]):
                return float(max(self._graph.tensors[op.inputs[0]].quantization.scale))
        return float(is_quantised(self._graph.tensors[output]))

    def _values(self, tensors: Sequence[int], with_xnnpack: bool = True) -> dict[int, NDArray[Any]]:
        model = LiteModel(with_outputs(self._model, tensors), with_xnnpack)
        return dict(zip(tensors, model.typed_outputs(*self._inputs), strict=False))

    def _find_undecided(self, tolerance: float) -> NDArray[np.bool_]:
        outputs = self._values(list(dict.fromkeys(self._graph.outputs)))
        undecided = {key: np.full(as_floats(values).shape, key in self._random) for key, values in outputs.items()}
        for number, (name, op, operands) in enumerate(self._decisions):
            after = downstream(self._graph, op.outputs)
            ends = [tensor for tensor in outputs if tensor in after]
            try:
                if number >= _MOST_DECISIONS:
                    raise EdgekitError("too many to try")
                for results in self._after_moves(name, operands, after, ends, tolerance) if ends else ():
                    for tensor, result in zip(ends, results, strict=True):
                        if result.shape != undecided[tensor].shape:
                            # Then not even the places of the other outputs are sure.
                            return np.ones(sum(undecided[end].size for end in self._graph.outputs), bool)
                        undecided[tensor] |= self._differs(tensor, result, as_floats(outputs[tensor]), tolerance)
            except EdgekitError:
                # Ops that hold state cannot run apart from the rest.
                for tensor in ends:
                    undecided[tensor] = np.ones_like(undecided[tensor])
        return np.concatenate([undecided[tensor].ravel() for tensor in self._graph.outputs])

    def _differs(self, tensor: int, result: Array, expected: Array, tolerance: float) -> Any:
        # A score that is passed on moves by just as much as it was moved.
        allowed = 1.01 * tolerance * _largest(expected) if self._is_real(tensor) else 0
        return ~np.isclose(result, expected, rtol=0, atol=allowed)

    def _after_moves(
        self, name: str, operands: list[int], after: set[int], ends: list[int], tolerance: float
    ) -> Iterator[list[Array]]:
        """Each bit of a value's place in turn says which way it moves, so any two meet in some run."""
        before = self._varying - after
        fed = sorted({tensor for op in ops_between(self._graph, before, ends) for tensor in op.inputs} & before)
        values = self._values(fed)
        sizes = {tensor: self._move_size(name, tensor, values[tensor], tolerance) for tensor in operands}
        if not any(sizes.values()):
            return
        tail = LiteModel(between(self._model, fed, ends), with_xnnpack=False)
        starts = np.cumsum([0, *(values[tensor].size for tensor in operands)])
        for bit in range(int(starts[-1]).bit_length()):
            for direction in (1, -1):
                moved = dict(values)
                for tensor, start in zip(operands, starts, strict=False):
                    signs = (np.arange(start, start + values[tensor].size) >> bit & 1) * 2 - 1
                    moved[tensor] = _moved(values[tensor], signs * (direction * sizes[tensor]))
                yield tail.each_output(*moved.values())

    def _move_size(self, name: str, number: int, values: NDArray[Any], tolerance: float) -> float:
        tensor, floats = self._graph.tensors[number], as_floats(values)
        if is_quantised(tensor):
            return math.ceil(tolerance * _largest(floats - max(tensor.quantization.zeroPoint, default=0)))
        size = tolerance * _largest(floats)
        # Masks and counts are exact, and rounding to whole numbers adds little to a larger error.
        return 0 if (floats == floats.round()).all() or (name in _WHOLE_NUMBERS and size >= 1) else size


def _moved(values: NDArray[Any], moves: NDArray[Any]) -> NDArray[Any]:
    moved = values + moves.reshape(values.shape)
    if np.issubdtype(values.dtype, np.integer):
        moved = np.clip(moved, np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
    return np.asarray(moved, values.dtype)


def _largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _relative_error(found: Array, expected: Array) -> float:
    is_checked = np.isfinite(expected)
    error = np.abs(found[is_checked] - expected[is_checked]).max(initial=0)
    return float(error) / max(_largest(expected), 1e-30) if np.isfinite(error) else math.inf
