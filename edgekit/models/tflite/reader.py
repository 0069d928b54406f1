"""A float TFLite file as a module that takes its images channel-first and gives its outputs as the file does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils
from onnx import helper

from edgekit.bundle.graph import is_quantised, operation_name
from edgekit.bundle.tolerance import relative_error
from edgekit.core.errors import first_line
from edgekit.models.layout import to_channel_first
from edgekit.models.onnx.batches import free_batch_size
from edgekit.models.onnx.module import OnnxModule
from edgekit.models.onnx.ops.table import Array, as_tensor
from edgekit.models.onnx_files import another
from edgekit.models.tensors import tensors_in
from edgekit.models.tflite.ops import OPS, Op
from edgekit.models.tflite.writer import OnnxWriter

OPSET = 20
# Of the largest output. An op that is read wrongly is off by far more, and rounding by far less.
TOLERANCE = 0.01


def read_tflite(content: bytes, sample: Sequence[Array]) -> tuple[OnnxModule, tuple[torch.Tensor, ...]]:
    """And its inputs for `sample`, on which it is checked against LiteRT. The file must store its weights densely."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0]
    computed, ops = {*map(int, graph.inputs)}, []
    for stored in graph.operators or ():
        op = Op(
            operation_name(model, stored),
            [*map(int, stored.inputs)],
            [*map(int, stored.outputs)],
            stored.builtinOptions,
        )
        if op.kind != "SHAPE" and computed.intersection(op.inputs):
            computed.update(op.outputs)
            ops.append(op)
    if any(is_quantised(graph.tensors[number]) for op in ops for number in op.inputs if number >= 0):
        raise ValueError("it is quantised; give the float file that it came from")
    if unknown := sorted({op.kind for op in ops} - OPS.keys()):
        raise ValueError(f"its op {unknown[0]} cannot be converted; give the ONNX or PyTorch model that it came from")
    used = {*graph.inputs, *graph.outputs, *(number for op in ops for number in (*op.inputs, *op.outputs))} - {-1}
    values = _values_in_a_run(content, graph.inputs, sample, used)
    module = OnnxModule(_as_onnx(model, ops, OnnxWriter(values, computed, [*map(_name, graph.tensors)])))
    first, second = (
        tuple(to_channel_first(as_tensor(array, module.like)) for array in arrays)
        for arrays in (sample, map(another, sample))
    )
    with torch.no_grad():
        for found, number in zip(tensors_in(module(*first)), graph.outputs, strict=True):
            if found.is_floating_point() and (error := relative_error(found.numpy(), values[number])) > TOLERANCE:
                raise ValueError(f"in PyTorch, its outputs differ by {error:.1e} of the largest")
    free_batch_size(module, first, second, [])
    return module, first


def _name(named: Any) -> str:
    return str((named.name or b"").decode(errors="replace"))


def _values_in_a_run(
    content: bytes, inputs: Sequence[int], sample: Sequence[Array], used: set[int]
) -> dict[int, Array]:
    """LiteRT thus works out the shapes, and unpacks the constants."""
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for number, array in zip(inputs, sample, strict=True):
        interpreter.set_tensor(int(number), array)
    interpreter.invoke()
    return {int(number): np.asarray(interpreter.get_tensor(int(number))) for number in used}


def _as_onnx(model: Any, ops: Sequence[Op], writer: OnnxWriter) -> onnx.ModelProto:
    graph = model.subgraphs[0]
    signature = next((of for of in model.signatureDefs or () if of.subgraphIndex == 0), None)
    keys = {of.tensorIndex: _name(of) for of in (*signature.inputs, *signature.outputs)} if signature else {}
    taken = set[str]()

    def declared(number: int) -> onnx.ValueInfoProto:
        name = keys.get(number) or _name(graph.tensors[number]) or "unnamed"
        while name in taken:
            name += "_"
        taken.add(name)
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(writer.values[number].dtype), None)

    inputs, outputs = ([*map(declared, numbers)] for numbers in (graph.inputs, graph.outputs))
    for value, number in zip(inputs, map(int, graph.inputs), strict=True):
        writer.put(number, value.name, writer.values[number].ndim == 4 and writer.values[number].dtype.kind == "f")
    for op in ops:
        try:
            OPS[op.kind](writer, op)
        except ValueError as error:
            raise ValueError(f"its op {op.kind} cannot be converted: {first_line(error)}") from error
    for value, number in zip(outputs, map(int, graph.outputs), strict=True):
        writer.nodes.append(helper.make_node("Identity", [writer.get(number)], [value.name]))
    proto = helper.make_graph(writer.nodes, "main", inputs, outputs, [*writer.constants.values()])
    return helper.make_model(proto, opset_imports=[helper.make_opsetid("", OPSET)])
