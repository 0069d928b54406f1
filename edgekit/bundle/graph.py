"""The ops of a TFLite file's main graph, or of all its signatures, grouped into named layers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.folder import LARGEST_MODEL_GB
from edgekit.errors import EdgekitError, explained

_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "EMBEDDING_LOOKUP"}
_HELPERS = {"DENSIFY", "PAD", "PADV2", "RESHAPE", "TRANSPOSE", "RELU", "RELU6"}
_ELEMENTS = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT8: np.int8}
# A node's index is its place in its subgraph, plus this for each earlier subgraph, as in runtime/bench/runner/trace.h.
SUBGRAPH_STRIDE = 1_000_000
ENCODE, STEP = "encode", "step"
COMPLEXITY, GENERATE = "complexity", "generate"


def stage_names(count: int) -> list[str]:
    return [f"stage{number}" for number in range(1, count + 1)]


@dataclass(frozen=True)
class Node:
    index: int
    operation: str
    layer: str
    signature: str = ""
    weights: int = 0
    nonzero_weights: int = 0
    uses_per_weight: int = 0
    biases: int = 0


@dataclass(frozen=True)
class Layer:
    name: str
    nodes: list[Node]

    @property
    def main(self) -> Node:
        """The op that does the layer's work, as against padding or unpacking for it."""
        return max(self.nodes, key=lambda node: (node.weights, node.operation not in _HELPERS))

    @property
    def sparsity(self) -> float | None:
        weights = sum(node.weights for node in self.nodes)
        return 1 - sum(node.nonzero_weights for node in self.nodes) / weights if weights else None

    @property
    def multiply_adds(self) -> int:
        return sum(node.nonzero_weights * node.uses_per_weight for node in self.nodes)

    @property
    def dense_multiply_adds(self) -> int:
        return sum(node.weights * node.uses_per_weight for node in self.nodes)


@dataclass(frozen=True)
class Graph:
    nodes: dict[int, Node]

    def layers(self) -> list[Layer]:
        """In the order of their last ops, which is when they run."""
        grouped: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            grouped[node.layer] = [*grouped.pop(node.layer, []), node]
        return [Layer(name, nodes) for name, nodes in grouped.items()]


def read_flatbuffer(path: Path) -> Any:
    with explained(f"cannot read {path} as a TFLite model"):
        if path.stat().st_size > LARGEST_MODEL_GB << 30:
            raise ValueError(f"it is larger than {LARGEST_MODEL_GB} GB")
        content = path.read_bytes()
        if not schema.Model.ModelBufferHasIdentifier(content.ljust(8), 0):
            raise EdgekitError(f"{path} is not a TFLite model")
        return flatbuffer_utils.read_model_from_bytearray(bytearray(content))


def read_graph(path: Path) -> Graph:
    model = read_flatbuffer(path)
    with explained(f"cannot read {path} as a TFLite model"):
        signatures = {entry.subgraphIndex: (entry.signatureKey or b"").decode() for entry in model.signatureDefs or ()}
        # The other signatures of a mixture or a Puppet-CNN run in place of its main graph, and not with it.
        are_alternatives = {stage_names(1)[0], GENERATE} & set(signatures.values())
        subgraphs = sorted(({0: ""} | ({} if are_alternatives else signatures)).items())
        return Graph({node.index: node for number, name in subgraphs for node in _read_nodes(model, number, name)})


def _read_nodes(model: Any, subgraph: int, signature: str) -> Iterator[Node]:
    operators, tensors = model.subgraphs[subgraph].operators or [], model.subgraphs[subgraph].tensors
    operations = [flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) for op in operators]
    densified = {op.outputs[0]: op for op, name in zip(operators, operations, strict=True) if name == "DENSIFY"}
    readers = {tensor: op for op in reversed(operators) for tensor in op.inputs}
    for index, (op, operation) in enumerate(zip(operators, operations, strict=True), subgraph * SUBGRAPH_STRIDE):
        owner = readers.get(op.outputs[0], op) if operation == "DENSIFY" else op
        name = _tensor_name(tensors[owner.outputs[0]]) or f"{operation.lower()}#{index}"
        counts = _count_weights(model, tensors, op, operation, densified) if operation in _WEIGHTED else ()
        yield Node(index, operation, name, signature, *counts)


def _tensor_name(tensor: Any) -> str:
    """Converters join the names of fused ops with semicolons."""
    return str((tensor.name or b"").decode(errors="replace").split(";")[0])


def _count_weights(
    model: Any, tensors: Any, op: Any, operation: str, densified: dict[int, Any]
) -> tuple[int, int, int, int]:
    stored = tensors[densified[op.inputs[1]].inputs[0] if op.inputs[1] in densified else op.inputs[1]]
    data, count = model.buffers[stored.buffer].data, math.prod(map(int, stored.shape))
    is_readable = data is not None and stored.type in _ELEMENTS
    nonzero = int(np.count_nonzero(np.frombuffer(data, _ELEMENTS[stored.type]))) if is_readable else count
    filters = int(stored.shape[-1 if operation == "DEPTHWISE_CONV_2D" else 0])
    uses = 0 if operation == "EMBEDDING_LOOKUP" else math.prod(map(int, tensors[op.outputs[0]].shape)) // filters
    return count, nonzero, uses, filters if len(op.inputs) > 2 and op.inputs[2] >= 0 else 0
