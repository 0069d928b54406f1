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
from edgekit.bundle.layer_names import layer_names
from edgekit.errors import EdgekitError, explained

# MediaPipe's custom op, which XNNPACK runs.
MEDIAPIPE_TRANSPOSE_CONV = "Convolution2DTransposeBias"
_WEIGHTED = {
    MEDIAPIPE_TRANSPOSE_CONV,
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "FULLY_CONNECTED",
    "EMBEDDING_LOOKUP",
}
_UNPACKING = {"DENSIFY", "DEQUANTIZE"}
_HELPERS = {"PAD", "PADV2", "RESHAPE", "TRANSPOSE", "RELU", "RELU6"}
_ELEMENTS = {
    schema.TensorType.FLOAT32: np.float32,
    schema.TensorType.FLOAT16: np.float16,
    schema.TensorType.INT8: np.int8,
}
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
    # It only unpacks a constant, which a runtime does once, at load.
    unpacks: bool = False


@dataclass(frozen=True)
class Layer:
    name: str
    nodes: list[Node]

    @property
    def main(self) -> Node:
        """The op that does the layer's work, as against padding or unpacking for it."""
        return max(self.nodes, key=lambda node: (node.weights, not node.unpacks, node.operation not in _HELPERS))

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
    operations = [_operation(model, op) for op in operators]
    # The tensor that is stored in the file, for each that is unpacked from one.
    stored: dict[int, int] = {}
    for op, operation in zip(operators, operations, strict=True):
        if operation in _UNPACKING and (op.inputs[0] in stored or _data(model, tensors[op.inputs[0]]) is not None):
            stored[op.outputs[0]] = stored.get(op.inputs[0], op.inputs[0])
    readers = {tensor: place for place, op in reversed(list(enumerate(operators))) for tensor in op.inputs}
    owners = list(range(len(operators)))
    for place, op in reversed(list(enumerate(operators))):
        if op.outputs[0] in stored:
            owners[place] = owners[readers.get(op.outputs[0], place)]
    named = sorted(set(owners))
    outputs = [(operations[place], tensors[operators[place].outputs[0]].name or b"") for place in named]
    found = layer_names([(operation, name.decode(errors="replace")) for operation, name in outputs], subgraph)
    names = dict(zip(named, found, strict=True))
    for place, (op, operation) in enumerate(zip(operators, operations, strict=True)):
        counts = _count_weights(model, tensors, op, operation, stored) if operation in _WEIGHTED else (0, 0, 0, 0)
        index = subgraph * SUBGRAPH_STRIDE + place
        yield Node(index, operation, names[owners[place]], signature, *counts, unpacks=op.outputs[0] in stored)


def _operation(model: Any, op: Any) -> str:
    custom = (model.operatorCodes[op.opcodeIndex].customCode or b"").decode(errors="replace")
    return str(custom if custom in _WEIGHTED else flatbuffer_utils.opcode_to_name(model, op.opcodeIndex))


def _data(model: Any, tensor: Any) -> Any:
    data = model.buffers[tensor.buffer].data
    return data if data is not None and len(data) else None


def _count_weights(
    model: Any, tensors: Any, op: Any, operation: str, stored: dict[int, int]
) -> tuple[int, int, int, int]:
    """In any sparse encoding the shape is the dense one, and the values include the zeros inside blocks."""
    weights = tensors[stored.get(op.inputs[1], op.inputs[1])]
    data, count = _data(model, weights), math.prod(map(int, weights.shape))
    is_readable = data is not None and weights.type in _ELEMENTS
    nonzero = int(np.count_nonzero(np.frombuffer(data, _ELEMENTS[weights.type]))) if is_readable else count
    filters = int(weights.shape[-1 if operation == "DEPTHWISE_CONV_2D" else 0])
    # A transposed convolution's weights meet each pixel of its input, and any other layer's each of its output.
    sources = {"TRANSPOSE_CONV": op.inputs[2:3], MEDIAPIPE_TRANSPOSE_CONV: op.inputs[:1]}
    if operation in sources:
        uses = math.prod(map(int, tensors[sources[operation][0]].shape[:-1]))
    else:
        uses = 0 if operation == "EMBEDDING_LOOKUP" else math.prod(map(int, tensors[op.outputs[0]].shape)) // filters
    bias = 3 if operation == "TRANSPOSE_CONV" else 2
    return count, nonzero, uses, filters if len(op.inputs) > bias and op.inputs[bias] >= 0 else 0
