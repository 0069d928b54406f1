"""Stores a model's constants as other converters do: in float16, and in TFLite's other sparse encodings."""

import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema


def _values(model, tensor, dtype):
    return np.frombuffer(bytes(model.buffers[tensor.buffer].data), dtype)


def _put_behind(net, operation, number, values):
    """The tensor becomes the op's output. Returns the new one that the op reads."""
    tensor = net.graph.tensors[number]
    stored = copy.deepcopy(tensor)
    net.model.buffers[tensor.buffer].data, tensor.buffer = np.frombuffer(values.tobytes(), np.uint8), 0
    stored.type = getattr(schema.TensorType, values.dtype.name.upper())
    net.graph.tensors.append(stored)
    code = getattr(schema.BuiltinOperator, operation)
    net.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
    op = schema.OperatorT(len(net.model.operatorCodes) - 1, [len(net.graph.tensors) - 1], [number])
    net.graph.operators.insert(0, op)
    return len(net.graph.tensors) - 1


def store_as_halves(net):
    """Puts every float constant behind a DEQUANTIZE. Returns each one's float16 tensor."""
    return {
        number: _put_behind(net, "DEQUANTIZE", number, _values(net.model, tensor, np.float32).astype(np.float16))
        for number, tensor in enumerate(list(net.graph.tensors))
        if tensor.buffer and tensor.type == schema.TensorType.FLOAT32
    }


def store_sparsely(net, number, block, order=None, sparse_levels=None):
    """`block` gives a side for some axes. By default only the last of the tensor's own axes is sparse."""
    tensor = net.graph.tensors[number]
    kinds = {
        schema.TensorType.FLOAT16: np.float16,
        schema.TensorType.FLOAT32: np.float32,
        schema.TensorType.INT8: np.int8,
    }
    rank, axes = len(tensor.shape), sorted(block)
    order = [*(order or range(rank)), *range(rank, rank + len(axes))]
    sides = [
        side for axis, whole in enumerate(tensor.shape) for side in (whole // block.get(axis, 1), block.get(axis, 1))
    ]
    inner = [2 * axis + 1 for axis in sorted(range(rank), key=lambda axis: (axis not in block, axis))]
    tree = (
        _values(net.model, tensor, kinds[tensor.type])
        .reshape(sides)
        .transpose([2 * axis for axis in order[:rank]] + inner)
    )
    nodes, levels = tree.reshape(1, *tree.shape[: len(order)]), []
    for level in range(len(order)):
        if level not in (sparse_levels or [rank - 1]):
            levels.append(schema.DimensionMetadataT(schema.DimensionType.DENSE, nodes.shape[1]))
            nodes = nodes.reshape(len(nodes) * nodes.shape[1], *nodes.shape[2:])
            continue
        kept = nodes.any(tuple(range(2, nodes.ndim)))
        lists = [
            schema.Int32VectorT(np.array(part, np.int32)) for part in ([0, *kept.sum(1).cumsum()], kept.nonzero()[1])
        ]
        kind = schema.SparseIndexVector.Int32Vector
        levels.append(schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR, 0, kind, lists[0], kind, lists[1]))
        nodes = nodes[kept]
    stored = net.graph.tensors[_put_behind(net, "DENSIFY", number, nodes)]
    stored.sparsity = schema.SparsityParametersT(order, axes or None, levels)
    return stored
