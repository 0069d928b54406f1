"""Copies of a model for MNN's converter, whose inputs and outputs have the names that the runner looks for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.graph import operation_name, read_flatbuffer, read_graph
from edgekit.bundle.samples import SAMPLE_INPUT, numbered

_OUTPUT = "output"


def write_numbered_copy(source: Path, copy: Path) -> None:
    (_number_tflite if source.suffix == ".tflite" else _number_onnx)(source, copy)


def _numbered(inputs: Sequence[Any], outputs: Sequence[Any]) -> dict[Any, str]:
    return {
        key: numbered(side, number)
        for side, keys in {SAMPLE_INPUT: inputs, _OUTPUT: outputs}.items()
        for number, key in enumerate(keys)
    }


def _number_tflite(source: Path, copy: Path) -> None:
    """MNN names an op after its output, so that gets the name `layer#number`, as in edgekit's ONNX files."""
    model, nodes = read_flatbuffer(source), read_graph(source).nodes
    graph = model.subgraphs[0]
    layers = {tensor: nodes[place].layer for place, op in enumerate(graph.operators) for tensor in op.outputs}
    ends = _numbered(graph.inputs, graph.outputs)
    for number, tensor in enumerate(graph.tensors):
        tensor.name = ends.get(number, f"{layers.get(number, '')}#{number}").encode()
    graph.operators = [op for op in graph.operators if not _widen(model, graph, op)]
    copy.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _widen(model: Any, graph: Any, op: Any) -> bool:
    """MNN's converter reads float16 weights for only some ops. Returns whether this op unpacked any."""
    if operation_name(model, op) != "DEQUANTIZE":
        return False
    stored = graph.tensors[op.inputs[0]]
    if stored.type != schema.TensorType.FLOAT16 or (data := model.buffers[stored.buffer].data) is None:
        return False
    graph.tensors[op.outputs[0]].buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.float16).astype(np.float32).view(np.uint8)))
    return True


def _number_onnx(source: Path, copy: Path) -> None:
    import onnx  # noqa: PLC0415  (slow, and needed only on a first run)

    model = onnx.load(source)
    inputs, outputs = ([value.name for value in values] for values in (model.graph.input, model.graph.output))
    # Where an input that nothing reads was dropped, those that are left keep their numbers.
    is_numbered = all(name.rstrip("0123456789") in (SAMPLE_INPUT, f"{SAMPLE_INPUT}_") for name in inputs)
    names = _numbered([] if is_numbered else inputs, outputs)
    _rename(model.graph, {name: f"{name}#0" for name in names.values()} | names)
    onnx.save(model, copy)


def _rename(graph: Any, names: Mapping[str, str]) -> None:
    for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)
