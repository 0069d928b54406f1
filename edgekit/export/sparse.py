"""Stores pruned weights in TFLite's own sparse encoding, behind a DENSIFY op.

It is CSR over the last axis, of single weights or of blocks of input channels, whichever is smaller.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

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
_INDEX_VECTORS: dict[Any, tuple[int, Any]] = {
    np.uint8: (schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT),
    np.uint16: (schema.SparseIndexVector.Uint16Vector, schema.Uint16VectorT),
    np.int32: (schema.SparseIndexVector.Int32Vector, schema.Int32VectorT),
}
_BLOCKS = (2, 4, 8, 16)
# Unpacking takes time and memory at load, so blocks must shrink the weights to this share.
_LARGEST_IN_BLOCKS = 0.8


class _Encoding(NamedTuple):
    """Row r has the blocks `indices[segments[r]:segments[r + 1]]`."""

    block: int
    segments: NDArray[Any]
    indices: NDArray[Any]
    values: NDArray[Any]

    @property
    def nbytes(self) -> int:
        return self.segments.nbytes + self.indices.nbytes + self.values.nbytes


def encode_sparse_weights(model: Any) -> bool:
    """Returns whether any were. Weights that are sparse already keep their encoding, and float16 stays float16."""
    count = len(model.buffers)
    for graph in model.subgraphs:
        operators, halves = list[Any](), dict[int, int]()
        barred = barred_from_sparse_float16(model, graph)
        for op in graph.operators or ():
            operation = flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
            if operation == "DEQUANTIZE" and graph.tensors[op.inputs[0]].type == schema.TensorType.FLOAT16:
                halves[op.outputs[0]] = op.outputs[0] if op.outputs[0] in barred else op.inputs[0]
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


def barred_from_sparse_float16(model: Any, graph: Any) -> set[int]:
    """Where XNNPACK leaves the reader of such weights to LiteRT, it still drops their DENSIFY, and they are garbage."""
    return {
        tensor
        for op in graph.operators or ()
        if schema.TensorType.FLOAT16 not in _WEIGHTED.get(flatbuffer_utils.opcode_to_name(model, op.opcodeIndex), ())
        for tensor in (() if op.inputs is None else op.inputs)
    }


def _encode(model: Any, graph: Any, layer: Any, weights: int) -> Any | None:
    """Makes the layer's weights the output of a new DENSIFY op, and returns that op."""
    dense = graph.tensors[weights]
    data = model.buffers[dense.buffer].data
    if data is None or len(data) == 0:
        return None
    element, densest = _ENCODED[dense.type]
    # The delegate looks rows up in plain CSR where it lies, and would have to unpack a table in blocks.
    blocks = () if flatbuffer_utils.opcode_to_name(model, layer.opcodeIndex) == "EMBEDDING_LOOKUP" else _BLOCKS
    encoding = _smallest_encoding(np.frombuffer(data, element).reshape(-1, dense.shape[-1]), densest, blocks)
    if encoding is None:
        return None

    sparse = copy.copy(dense)
    sparse.sparsity = _sparsity_parameters(encoding, dense.shape)
    sparse.buffer, dense.buffer = len(model.buffers), 0
    name = graph.tensors[layer.outputs[0]].name or b""
    dense.name = (name.encode() if isinstance(name, str) else name) + b".weight"
    model.buffers.append(schema.BufferT(data=encoding.values.view(np.uint8)))
    graph.tensors.append(sparse)
    return schema.OperatorT(_densify_code(model), inputs=[len(graph.tensors) - 1], outputs=[weights])


def _smallest_encoding(rows: NDArray[Any], densest: float, blocks: Sequence[int]) -> _Encoding | None:
    """None if the weights are best stored densely. TFLite's blocks must divide the axis."""
    if not 0 < (count := np.count_nonzero(rows)) <= _LARGEST_IN_BLOCKS * rows.size:
        return None
    singles = [_in_blocks(rows, 1)] if count <= densest * rows.size else []
    in_blocks = (_in_blocks(rows, block) for block in blocks if rows.shape[1] % block == 0)
    worthwhile = [encoding for encoding in in_blocks if encoding.nbytes <= _LARGEST_IN_BLOCKS * rows.nbytes]
    return min(singles + worthwhile, key=lambda encoding: encoding.nbytes, default=None)


def _in_blocks(rows: NDArray[Any], block: int) -> _Encoding:
    blocks = rows.reshape(len(rows), -1, block)
    row_numbers, indices = np.nonzero(blocks.any(2))
    segments = row_numbers.searchsorted(range(len(rows) + 1))
    return _Encoding(block, _narrowed(segments), _narrowed(indices), blocks[row_numbers, indices].ravel())


def _narrowed(indices: NDArray[np.intp]) -> NDArray[Any]:
    return indices.astype(next(kind for kind in _INDEX_VECTORS if indices.max() <= np.iinfo(kind).max))


def _sparsity_parameters(encoding: _Encoding, shape: Sequence[int]) -> Any:
    compressed = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType, compressed.arraySegments = _index_vector(encoding.segments)
    compressed.arrayIndicesType, compressed.arrayIndices = _index_vector(encoding.indices)
    levels = [*(schema.DimensionMetadataT(denseSize=int(side)) for side in shape[:-1]), compressed]
    if is_in_blocks := encoding.block > 1:
        levels.append(schema.DimensionMetadataT(denseSize=encoding.block))
    return schema.SparsityParametersT(list(range(len(levels))), [len(shape) - 1] if is_in_blocks else None, levels)


def _index_vector(indices: NDArray[Any]) -> tuple[int, Any]:
    code, vector = _INDEX_VECTORS[indices.dtype.type]
    return code, vector(indices)


def _densify_code(model: Any) -> int:
    code = schema.BuiltinOperator.DENSIFY
    codes = [flatbuffer_utils.get_builtin_code_from_operator_code(entry) for entry in model.operatorCodes]
    if code not in codes:
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        codes.append(code)
    return codes.index(code)
