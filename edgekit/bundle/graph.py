"""The ops of a TFLite file's main graph, or of all its signatures, grouped into named layers."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.folder import LARGEST_MODEL_GB
from edgekit.bundle.layer_names import layer_names
from edgekit.bundle.output_layers import output_layers
from edgekit.core.errors import EdgekitError, explained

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
FLOAT_TYPES = (schema.TensorType.FLOAT16, schema.TensorType.FLOAT32, schema.TensorType.FLOAT64)
_OPERATIONS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# A node's index is its place in its subgraph, plus this for each earlier subgraph, as in runtime/bench/runner/trace.h.
SUBGRAPH_STRIDE = 1_000_000
ENCODE, STEP = "encode", "step"
COMPLEXITY, GENERATE, GENERATE_PIECE = "complexity", "generate", "generate_piece"
IMAGE, SCORES, CONFIDENCE = "image", "scores", "confidence"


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
        try:
            model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
            _make_uniform(model)
        except (struct.error, IndexError, TypeError, ValueError) as error:
            raise ValueError("it is damaged or cut short") from error
        return model


def _make_uniform(model: Any) -> None:
    """A file may leave an empty list out, as for a scalar's shape, and may keep its weights behind the flatbuffer."""
    for graph in model.subgraphs:
        for owner in (graph, *graph.operators):
            owner.inputs, owner.outputs = owner.inputs or [], owner.outputs or []
        for tensor in graph.tensors or ():
            tensor.shape = tensor.shape or []
    for buffer in model.buffers:
        if isinstance(buffer.data, bytearray):
            buffer.data = np.frombuffer(buffer.data, np.uint8)


def operation_name(model: Any, op: Any) -> str:
    """A custom op has its own."""
    entry = model.operatorCodes[op.opcodeIndex]
    code = flatbuffer_utils.get_builtin_code_from_operator_code(entry)
    if code == schema.BuiltinOperator.CUSTOM and entry.customCode:
        return str(entry.customCode.decode(errors="replace"))
    return str(_OPERATIONS.get(code, f"operator {code}"))


def is_quantised(tensor: Any) -> bool:
    scales = None if tensor.quantization is None or tensor.type in FLOAT_TYPES else tensor.quantization.scale
    return scales is not None and bool(np.any(scales))


def read_graph(path: Path, is_main_only: bool = False) -> Graph:
    model = read_flatbuffer(path)
    with explained(f"cannot read {path} as a TFLite model"):
        signatures = {entry.subgraphIndex: (entry.signatureKey or b"").decode() for entry in model.signatureDefs or ()}
        # The other signatures of a mixture or a Puppet-CNN run in place of its main graph, and not with it.
        are_alternatives = {stage_names(1)[0], GENERATE} & set(signatures.values())
        subgraphs = sorted(({0: ""} | ({} if are_alternatives or is_main_only else signatures)).items())
        return Graph({node.index: node for number, name in subgraphs for node in _read_nodes(model, number, name)})


def _read_nodes(model: Any, subgraph: int, signature: str) -> Iterator[Node]:
    operators, tensors = model.subgraphs[subgraph].operators or [], model.subgraphs[subgraph].tensors
    operations = [operation_name(model, op) for op in operators]
    # The tensor that is stored in the file, for each that is unpacked from one.
    stored: dict[int, int] = {}
    for op, operation in zip(operators, operations, strict=True):
        if operation in _UNPACKING and (op.inputs[0] in stored or _data(model, tensors[op.inputs[0]]) is not None):
            stored[op.outputs[0]] = stored.get(op.inputs[0], op.inputs[0])
    readers = {tensor: place for place, op in reversed(list(enumerate(operators))) for tensor in op.inputs}
    owners = list(range(len(operators)))
    # An op that only sets state has no output.
    results = [op.outputs[0] if op.outputs else None for op in operators]
    for place, result in reversed(list(enumerate(results))):
        if result in stored:
            owners[place] = owners[readers.get(result, place)]
    named = sorted(set(owners))
    outputs = [(operations[place], _name(tensors, results[place])) for place in named]
    renamed = output_layers(model)
    found = layer_names([(operation, renamed.get(name, name)) for operation, name in outputs], subgraph)
    names = dict(zip(named, found, strict=True))
    for place, (op, operation) in enumerate(zip(operators, operations, strict=True)):
        counts = _count_weights(model, tensors, op, operation, stored) if operation in _WEIGHTED else (0, 0, 0, 0)
        index = subgraph * SUBGRAPH_STRIDE + place
        yield Node(index, operation, names[owners[place]], signature, *counts, unpacks=results[place] in stored)


def _name(tensors: Any, number: int | None) -> str:
    return "" if number is None else str((tensors[number].name or b"").decode(errors="replace"))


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
