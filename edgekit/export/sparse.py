"""Stores pruned weights in TFLite's own sparse encoding: CSR over the last axis, behind a DENSIFY op."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.export.leftovers import drop_unused_buffers

# Each element type, and the share of weights above which it would not shrink with an index beside each.
_ENCODED = {
    schema.TensorType.FLOAT32: (np.float32, 0.6),
    schema.TensorType.FLOAT16: (np.float16, 0.45),
    schema.TensorType.INT8: (np.int8, 0.3),
}
# XNNPACK fails on a fully connected layer whose int8 weights come from a DENSIFY.
_WEIGHTED = {
    "CONV_2D": tuple(_ENCODED),
    "FULLY_CONNECTED": (schema.TensorType.FLOAT32, schema.TensorType.FLOAT16),
    "EMBEDDING_LOOKUP": (schema.TensorType.FLOAT32,),
}


def encode_sparse_weights(model: Any) -> bool:
    """Returns whether any were. Weights that are sparse already keep their encoding, and float16 stays float16."""
    count = len(model.buffers)
    for graph in model.subgraphs:
        operators, halves = list[Any](), dict[int, int]()
        for op in graph.operators or ():
            operation = flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
            if operation == "DEQUANTIZE" and graph.tensors[op.inputs[0]].type == schema.TensorType.FLOAT16:
                halves[op.outputs[0]] = op.inputs[0]
            elif operation in _WEIGHTED:
                weights = halves.get(op.inputs[1], op.inputs[1])
                if graph.tensors[weights].type in _WEIGHTED[operation] and (
                    densify := _encode(model, graph, op, weights)
                ):
                    # An earlier op of another kind may read the same weights.
                    readers = (place for place, earlier in enumerate(operators) if weights in earlier.inputs)
                    operators.insert(next(readers, len(operators)), densify)
            operators.append(op)
        graph.operators = operators
    drop_unused_buffers(model)
    return len(model.buffers) > count


def _encode(model: Any, graph: Any, layer: Any, weights: int) -> Any | None:
    """Makes the layer's weights the output of a new DENSIFY op, and returns that op."""
    dense = graph.tensors[weights]
    data = model.buffers[dense.buffer].data
    if data is None or len(data) == 0:
        return None
    element, densest = _ENCODED[dense.type]
    rows = np.frombuffer(data, element).reshape(-1, dense.shape[-1])
    if not 0 < np.count_nonzero(rows) <= densest * rows.size:
        return None

    row_numbers, channels = np.nonzero(rows)
    compressed = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType, compressed.arraySegments = _indices(row_numbers.searchsorted(range(len(rows) + 1)))
    compressed.arrayIndicesType, compressed.arrayIndices = _indices(channels)
    dimensions = [schema.DimensionMetadataT(denseSize=int(side)) for side in dense.shape[:-1]]

    sparse = copy.copy(dense)
    sparse.sparsity = schema.SparsityParametersT(
        traversalOrder=list(range(len(dense.shape))), dimMetadata=[*dimensions, compressed]
    )
    sparse.buffer, dense.buffer = len(model.buffers), 0
    name = graph.tensors[layer.outputs[0]].name or b""
    dense.name = (name.encode() if isinstance(name, str) else name) + b".weight"
    model.buffers.append(schema.BufferT(data=rows[row_numbers, channels].view(np.uint8)))
    graph.tensors.append(sparse)
    return schema.OperatorT(_densify_code(model), inputs=[len(graph.tensors) - 1], outputs=[weights])


def _indices(values: NDArray[np.intp]) -> tuple[int, Any]:
    if values.max() <= np.iinfo(np.uint8).max:
        return schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT(values.astype(np.uint8))
    if values.max() <= np.iinfo(np.uint16).max:
        return schema.SparseIndexVector.Uint16Vector, schema.Uint16VectorT(values.astype(np.uint16))
    return schema.SparseIndexVector.Int32Vector, schema.Int32VectorT(values.astype(np.int32))


def _densify_code(model: Any) -> int:
    code = schema.BuiltinOperator.DENSIFY
    codes = [flatbuffer_utils.get_builtin_code_from_operator_code(entry) for entry in model.operatorCodes]
    if code not in codes:
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        codes.append(code)
    return codes.index(code)
