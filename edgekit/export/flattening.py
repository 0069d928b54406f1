"""PyTorch flattens channel by channel, so the converter transposes first. Reordering the weights does the same."""

from collections import Counter
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.export.leftovers import drop_unused_tensors

_TO_CHANNEL_FIRST = [0, 3, 1, 2]


def fold_flattening_transposes(model: Any) -> None:
    """Drops the first op of each TRANSPOSE, RESHAPE, FULLY_CONNECTED whose tensors nothing else reads."""
    buffer_uses = Counter(tensor.buffer for graph in model.subgraphs for tensor in graph.tensors)
    for graph in model.subgraphs:
        reads = Counter([*graph.outputs, *(tensor for op in graph.operators or () for tensor in op.inputs)])
        sources = {op.outputs[0]: op for op in graph.operators or () if reads[op.outputs[0]] == 1}
        for layer in [op for op in graph.operators or () if _is(model, op, "FULLY_CONNECTED")]:
            weights, reshape = graph.tensors[layer.inputs[1]], sources.get(layer.inputs[0])
            if reshape is None or not _is(model, reshape, "RESHAPE"):
                continue
            transpose = sources.get(reshape.inputs[0])
            is_private = reads[layer.inputs[1]] == buffer_uses[weights.buffer] == 1
            if transpose is not None and is_private and _reorder_weights(model, graph, transpose, weights):
                reshape.inputs = [transpose.inputs[0], *reshape.inputs[1:]]
                graph.operators = [op for op in graph.operators if op is not transpose]
    drop_unused_tensors(model)


def _is(model: Any, op: Any, name: str) -> bool:
    return bool(flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) == name)


def _reorder_weights(model: Any, graph: Any, transpose: Any, weights: Any) -> bool:
    """Returns whether it could."""
    buffer = model.buffers[weights.buffer]
    if not _is(model, transpose, "TRANSPOSE") or buffer.data is None or weights.type != schema.TensorType.FLOAT32:
        return False
    order = model.buffers[graph.tensors[transpose.inputs[1]].buffer].data
    if order is None or np.frombuffer(order, np.int32).tolist() != _TO_CHANNEL_FIRST:
        return False
    _, height, width, channels = graph.tensors[transpose.inputs[0]].shape
    if weights.shape[1] != height * width * channels:
        return False
    by_channel = np.frombuffer(buffer.data, np.float32).reshape(-1, channels, height * width)
    buffer.data = by_channel.transpose(0, 2, 1).ravel().view(np.uint8)
    return True
