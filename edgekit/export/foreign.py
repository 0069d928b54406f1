"""TFLite files that edgekit did not make."""

import copy
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.samples import check_input_size, named_inputs, random_input
from edgekit.bundle.tolerance import FP32_TOLERANCE, INT8_TOLERANCES, relative_error
from edgekit.errors import EdgekitError, explained
from edgekit.export.leftovers import drop_unused_buffers
from edgekit.export.mediapipe import replace_custom_convolutions
from edgekit.export.sparse import encode_sparse_weights
from edgekit.inference.litert import LiteModel
from edgekit.quiet import quiet

_SHAPE_OPS = ("SHAPE", "STRIDED_SLICE", "PACK", "GATHER", "REDUCE_PROD", "CONCATENATION")


def write_tflite_files(folder: Path, source: Path) -> bool:
    """The same model with its zeros stored and without, and a sample. Returns whether it is quantised."""
    model = read_flatbuffer(source)
    with explained(f"cannot read {source} as a TFLite model"):
        for number in model.subgraphs[0].inputs:
            if (shape := model.subgraphs[0].tensors[number].shape) is not None:
                check_input_size(shape)
    original = LiteModel(source)
    if kinds := {np.dtype(output["dtype"]).name for output in original.outputs} - {"float32"}:
        raise EdgekitError(f"{source} has an output of {min(kinds)}; convert it with float32 outputs")
    inputs = [random_input(details["shape"], details["dtype"]) for details in original.inputs]
    is_quantised = any(t.type in (schema.TensorType.INT8, schema.TensorType.UINT8) for t in model.subgraphs[0].tensors)
    with explained(f"cannot convert {source}"), quiet():
        expected = original(*inputs)
        if any([_fix_reshapes(model), replace_custom_convolutions(model), encode_sparse_weights(model)]):
            (folder / files.MODEL_TFLITE).write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        else:
            shutil.copyfile(source, folder / files.MODEL_TFLITE)
        _store_densely(model)
        (folder / files.DENSE_TFLITE).write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        outputs = {name: LiteModel(folder / name)(*inputs) for name in (files.DENSE_TFLITE, files.MODEL_TFLITE)}
        error = max(relative_error(output, expected) for output in outputs.values())
        if error > (INT8_TOLERANCES[0] if is_quantised else FP32_TOLERANCE):
            raise ValueError(f"its outputs change by {error:.1e} of the largest")
        np.savez(folder / files.SAMPLE, allow_pickle=False, **named_inputs(inputs), **outputs)
    return is_quantised


def _fix_reshapes(model: Any) -> bool:
    """With an open batch size, a flatten works out its shape at run time, and the delegate declines the whole file.

    Returns whether it changed anything.
    """
    graph = model.subgraphs[0]
    before = len(graph.tensors), len(graph.operators or ())
    for op in graph.operators or ():
        if flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) != "RESHAPE" or len(op.inputs) < 2:
            continue
        sides, buffer = graph.tensors[op.outputs[0]].shapeSignature, graph.tensors[op.inputs[1]].buffer
        if sides is not None and list(sides).count(-1) == 1 and model.buffers[buffer].data is None:
            op.inputs = [op.inputs[0], len(graph.tensors)]
            graph.tensors.append(schema.TensorT([len(sides)], schema.TensorType.INT32, len(model.buffers), b"shape"))
            model.buffers.append(schema.BufferT(data=np.array(sides, np.int32).view(np.uint8)))
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.operators or ()):
        if flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) not in _SHAPE_OPS or needed.intersection(op.outputs):
            needed.update(op.inputs if op.inputs is not None else ())
            kept.append(op)
    graph.operators = kept[::-1]
    return (len(graph.tensors), len(graph.operators)) != before


def _store_densely(model: Any) -> None:
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.sparsity is not None:
                values = _densified(tensor, model.buffers[tensor.buffer])
                tensor.sparsity, tensor.buffer = None, len(model.buffers)
                model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
        graph.operators = [op for op in graph.operators or () if not _fold(model, graph, op)]
    drop_unused_buffers(model)


def _fold(model: Any, graph: Any, op: Any) -> bool:
    """If the op only unpacks weights, stores what it gives."""
    name = flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
    if name not in ("DENSIFY", "DEQUANTIZE"):
        return False
    stored, unpacked = graph.tensors[op.inputs[0]], graph.tensors[op.outputs[0]]
    if name == "DEQUANTIZE":
        if stored.type != schema.TensorType.FLOAT16 or (data := model.buffers[stored.buffer].data) is None:
            return False
        unpacked.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.float16).astype(np.float32).view(np.uint8)))
    else:
        unpacked.buffer = stored.buffer
    if sum(op.inputs[0] in other.inputs for other in graph.operators) == 1:
        stored.buffer = 0
    return True


def _densified(tensor: Any, buffer: Any) -> NDArray[Any]:
    """By LiteRT, which knows every order and block shape of its encoding."""
    sparse, dense = copy.copy(tensor), copy.copy(tensor)
    sparse.buffer, dense.buffer, dense.sparsity = 1, 0, None
    code = schema.BuiltinOperator.DENSIFY
    operator = schema.OperatorT(0, inputs=[0], outputs=[1])
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=[sparse, dense], inputs=[], outputs=[1], operators=[operator])],
        buffers=[schema.BufferT(), buffer],
    )
    interpreter = Interpreter(
        model_content=bytes(flatbuffer_utils.convert_object_to_bytearray(model)),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(1))
