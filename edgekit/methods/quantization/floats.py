"""Which ops stay in float. An op is known by the first tensor that it writes."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from edgekit.bundle.graph import operation_name

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
# An op's work is its multiply-adds, and so many more for each value that it writes.
WORK_PER_VALUE = 8
# The share of the work that may stay in float, and the share of the noise that a tensor must have.
MOST_WORK, LEAST_NOISE = 0.08, 0.03


def last_ops(model: Any) -> set[int]:
    """Those after the last weights. They may join boxes and scores, which no one scale can hold."""
    ops, feeding = model.subgraphs[0].operators or (), set[int]()
    for op in reversed(ops):
        if _is_weighted(model, op) or feeding.intersection(op.outputs):
            feeding.update(op.inputs, op.outputs)
    return {int(op.outputs[0]) for op in ops if not feeding.intersection(op.outputs)}


def noisiest_ops(model: Any, noises: Mapping[int, float], floats: Collection[int]) -> set[int]:
    """Beside `floats`. A tensor is in float only if its writer and all of its readers are."""
    graph, chosen = model.subgraphs[0], set[int]()
    works = {int(op.outputs[0]): _work(model, op) for op in graph.operators}
    around = {
        tensor: {int(op.outputs[0]) for op in graph.operators if tensor in (*op.inputs, *op.outputs)}.difference(floats)
        for tensor in noises
    }
    left = {tensor: noise for tensor, noise in noises.items() if around[tensor]}
    for tensor in sorted(left, key=lambda tensor: -left[tensor]):
        is_affordable = sum(works[op] for op in chosen | around[tensor]) <= MOST_WORK * sum(works.values())
        if is_affordable and left[tensor] >= LEAST_NOISE * sum(left.values()):
            chosen |= around[tensor]
    return chosen and chosen | _in_between(model, chosen.union(floats))


def _in_between(model: Any, floats: Collection[int]) -> set[int]:
    """Ops that would cost more in conversions than int8 saves. A runtime fuses a pad only with a layer of its type."""
    ops, found = model.subgraphs[0].operators, set[int]()
    in_int8 = {int(tensor) for op in ops if op.outputs[0] not in floats for tensor in op.outputs}
    for op in ops:
        readers = [other.outputs[0] for other in ops if set(op.outputs).intersection(other.inputs)]
        is_pad = operation_name(model, op) in ("PAD", "PADV2")
        if readers and all(reader in floats for reader in readers) and (is_pad or in_int8.isdisjoint(op.inputs)):
            found.add(int(op.outputs[0]))
    return found


def _is_weighted(model: Any, op: Any) -> bool:
    return operation_name(model, op) in _WEIGHTED


def _work(model: Any, op: Any) -> float:
    def sides(number: int) -> list[int]:
        shape = model.subgraphs[0].tensors[number].shape
        return [] if shape is None else [*map(int, shape)]

    output = sides(op.outputs[0])
    per_value = math.prod(sides(op.inputs[1])) / output[-1] if _is_weighted(model, op) else 0
    return math.prod(output) * (WORK_PER_VALUE + per_value)
