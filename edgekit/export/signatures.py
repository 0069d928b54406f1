"""Gathers TFLite graphs into one file, as its signatures."""

import copy
from collections.abc import Mapping
from typing import Any

from ai_edge_litert.tools import flatbuffer_utils

from edgekit.export.flatbuffer import ModelWriter


def gathered(signatures: Mapping[str, tuple[Any, int]]) -> Any:
    """Each is a model and the number of a graph in it that calls no other. Equal weights are stored once."""
    file = ModelWriter()
    for key, (model, number) in signatures.items():
        writer = file.add_graph(key, copy.deepcopy(model.subgraphs[number]))
        for tensor in writer.graph.tensors:
            data = model.buffers[tensor.buffer].data
            tensor.buffer = 0 if data is None or not len(data) else file.buffer(bytes(data))
        for op in writer.graph.operators:
            version = model.operatorCodes[op.opcodeIndex].version
            op.opcodeIndex = file.code(flatbuffer_utils.opcode_to_name(model, op.opcodeIndex))
            code = file.model.operatorCodes[op.opcodeIndex]
            code.version = max(code.version, version)
        (own,) = (entry for entry in model.signatureDefs if entry.subgraphIndex == number)
        writer.sign(key, *({end.name: end.tensorIndex for end in side} for side in (own.inputs, own.outputs)))
    return file.model


def graph_number(model: Any, key: str) -> int:
    return next(int(entry.subgraphIndex) for entry in model.signatureDefs if entry.signatureKey.decode() == key)
