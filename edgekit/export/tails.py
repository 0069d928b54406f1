"""Narrows int8 ranges to leave out each activation's rarest values, which would make every step coarse."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

# By each tensor's name, the quantiser's "min" and "max".
Ranges = dict[str, dict[str, Any]]
# A batch of one for each of a file's inputs.
Inputs = Sequence[NDArray[Any]]

# The shares of a tensor's values to leave out at each end.
TAILS = (1e-5, 1e-4, 1e-3)
_BINS = 2048
# Anything wider holds a stand-in for infinity, such as a max-pool's padding.
_WIDEST = 1e30


def without_tails(model: Any, ranges: Ranges, batches: Sequence[Inputs]) -> Iterator[Ranges]:
    """One set of ranges for each of `TAILS`. The model's outputs keep theirs, as the top score is a rare value."""
    histograms = _histograms(model, ranges, batches)
    for tail in TAILS:
        yield ranges | {name: _narrowed(ranges[name], counts, tail) for name, counts in histograms.items()}


def _ends(of_tensor: dict[str, Any]) -> tuple[float, float]:
    return float(np.min(of_tensor["min"])), float(np.max(of_tensor["max"]))


def _histograms(model: Any, ranges: Ranges, batches: Sequence[Inputs]) -> dict[str, NDArray[np.float64]]:
    graph = model.subgraphs[0]
    inner = {int(tensor) for op in graph.operators for tensor in op.outputs} - set(graph.outputs)
    names = {
        number: graph.tensors[number].name.decode()
        for number in inner
        if graph.tensors[number].type == schema.TensorType.FLOAT32
    }
    ends = {number: _ends(ranges[name]) for number, name in names.items() if ranges.get(name)}
    counts = {number: np.zeros(_BINS) for number, (low, high) in ends.items() if 0 < high - low < _WIDEST}
    content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for batch in batches:
        for tensor, fed in zip(graph.inputs, batch, strict=True):
            interpreter.set_tensor(tensor, fed)
        interpreter.invoke()
        for number in counts:
            values = torch.as_tensor(interpreter.get_tensor(number)).clamp_(*ends[number])
            counts[number] += values.histc(_BINS, *ends[number]).numpy()
    return {names[number]: of_tensor for number, of_tensor in counts.items()}


def _narrowed(of_tensor: dict[str, Any], counts: NDArray[np.float64], tail: float) -> dict[str, Any]:
    edges, shares = np.linspace(*_ends(of_tensor), _BINS + 1), counts.cumsum() / counts.sum()
    low, high = edges[shares.searchsorted(tail)], edges[shares.searchsorted(1 - tail) + 1]
    return of_tensor | {"min": np.full_like(of_tensor["min"], low), "max": np.full_like(of_tensor["max"], high)}
