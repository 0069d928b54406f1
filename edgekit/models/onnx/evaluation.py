"""Runs a node in NumPy, by ONNX's own reference, for arithmetic on constants and shapes."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgekit.models.onnx.nodes import Node

# Later opsets only added types and attributes to these.
_OLDEST_IMPLEMENTED = {"DequantizeLinear": 19, "QuantizeLinear": 19}


def standalone(proto: onnx.NodeProto) -> bytes:
    """A graph of that node alone, since a bare node would be run by the newest opset's rules."""
    graph = onnx.GraphProto(node=[proto])
    (node,) = graph.node
    node.name, node.doc_string, node.domain = "", "", ""
    node.input[:] = [name and f"input{number}" for number, name in enumerate(proto.input)]
    node.output[:] = [f"output{number}" for number in range(len(proto.output))]
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in node.input if name)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
    return bytes(graph.SerializeToString())


def evaluate(node: Node, inputs: Sequence[Any], opset: int) -> list[Any]:
    opset = max(opset, _OLDEST_IMPLEMENTED.get(node.op, 0))
    # A Constant holds its weights, which the cache must not keep.
    evaluator = (_evaluator if node.inputs else _evaluator.__wrapped__)(node.source, opset)
    with np.errstate(all="ignore"):
        found = evaluator.run(None, {f"input{number}": value for number, value in enumerate(inputs)})
    return [value if isinstance(value, list) else np.asarray(value) for value in found]


@functools.lru_cache(maxsize=1024)
def _evaluator(source: bytes, opset: int) -> Any:
    return ReferenceEvaluator(onnx.GraphProto.FromString(source), opsets={"": opset})
