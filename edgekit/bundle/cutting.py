"""Parts of a TFLite model's main graph, as models of their own."""

import copy
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ai_edge_litert.tools import flatbuffer_utils


def downstream(graph: Any, tensors: Iterable[int]) -> set[int]:
    """Those tensors, and all that are computed from them."""
    found = set(tensors)
    for op in graph.operators:
        if found.intersection(op.inputs):
            found.update(op.outputs)
    return found


def with_outputs(model: Any, outputs: Sequence[int]) -> bytes:
    """Every op stays, as some only set state."""
    graph = copy.copy(model.subgraphs[0])
    graph.outputs = [*outputs, *(tensor for tensor in graph.outputs if tensor not in outputs)]
    return _with_main_graph(model, graph)


def ops_between(graph: Any, inputs: Collection[int], outputs: Iterable[int]) -> list[Any]:
    needed, kept = set(outputs), []
    for op in reversed(graph.operators):
        if needed.intersection(op.outputs).difference(inputs):
            needed.update(op.inputs)
            kept.append(op)
    return kept[::-1]


def between(model: Any, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
    graph = copy.copy(model.subgraphs[0])
    graph.operators, graph.inputs, graph.outputs = ops_between(graph, inputs, outputs), list(inputs), list(outputs)
    return _with_main_graph(model, graph)


def _with_main_graph(model: Any, graph: Any) -> bytes:
    changed = copy.copy(model)
    changed.subgraphs, changed.signatureDefs = [graph, *model.subgraphs[1:]], None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(changed))
