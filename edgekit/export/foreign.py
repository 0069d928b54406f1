"""TFLite files that edgekit did not make."""

import copy
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.expectations import Expectations
from edgekit.bundle.graph import is_quantised, operation_name, read_flatbuffer
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.manifest import Manifest, Original
from edgekit.bundle.samples import named_inputs
from edgekit.bundle.tolerance import FP32_TOLERANCE
from edgekit.export.describing import read_manifest
from edgekit.export.float16 import store_in_float16
from edgekit.export.leftovers import drop_unused_buffers
from edgekit.export.mediapipe import replace_custom_convolutions
from edgekit.export.saving import save_edited
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite_source import Source, open_source

ORIGINAL_TFLITE = "original.tflite"
_SHAPE_OPS = ("SHAPE", "STRIDED_SLICE", "PACK", "GATHER", "REDUCE_PROD", "CONCATENATION")


class Conversion(NamedTuple):
    """`title` stands for the file in messages. `size` is for an image whose sides it leaves open.

    With `is_as_it_is`, its weights are not stored anew. A file that was only just converted is no baseline.
    """

    title: str
    size: tuple[int, int] | None = None
    float16: bool = False
    is_as_it_is: bool = False
    is_baseline: bool = True


def write_tflite_files(folder: Path, path: Path, conversion: Conversion) -> Manifest:
    """The model with its zeros stored and without, the user's own file if it is neither, and a sample."""
    source = open_source(path, conversion.title, conversion.size)
    (folder / files.MODEL_TFLITE).write_bytes(source.content)
    model = read_flatbuffer(folder / files.MODEL_TFLITE)
    graph = model.subgraphs[0]
    # A float model may well take quantised pixels.
    is_int8 = any(is_quantised(tensor) for number, tensor in enumerate(graph.tensors) if number not in graph.inputs)
    notes = source.notes + _write_both(folder, model, source, conversion)

    expectations = Expectations(folder / files.DENSE_TFLITE, source.inputs)
    tolerance = expectations.tolerance(FP32_TOLERANCE, is_int8)
    outputs = {name: LiteModel(folder / name)(*source.inputs) for name in (files.DENSE_TFLITE, files.MODEL_TFLITE)}
    if (error := max(expectations.error(found, source.outputs, tolerance) for found in outputs.values())) > tolerance:
        raise ValueError(f"its outputs change by {error:.1e} of the largest")
    np.savez(folder / files.SAMPLE, allow_pickle=False, **named_inputs(source.inputs), **outputs)
    if conversion.float16:
        notes += store_in_float16(folder)

    own = _keep_original(folder, source) if conversion.is_baseline else files.DENSE_TFLITE
    return read_manifest(folder, is_int8).model_copy(update={"original": Original(file=own, notes=notes)})


def _keep_original(folder: Path, source: Source) -> str:
    """Returns its name in the bundle."""
    for name in (files.DENSE_TFLITE, files.MODEL_TFLITE):
        if (folder / name).read_bytes() == source.content:
            return name
    (folder / ORIGINAL_TFLITE).write_bytes(source.content)
    with np.load(folder / files.SAMPLE) as arrays:
        sample = {**arrays, ORIGINAL_TFLITE: source.outputs}
    np.savez(folder / files.SAMPLE, allow_pickle=False, **sample)
    return ORIGINAL_TFLITE


def _write_both(folder: Path, model: Any, source: Source, conversion: Conversion) -> list[str]:
    """Each is the user's file byte for byte unless it has to differ. Returns notes on the ops that it changed."""
    changes = {
        "a constant shape for a flatten": _fix_reshapes(model),
        "TFLite's own transposed convolution for MediaPipe's": replace_custom_convolutions(model),
    }
    made = [change for change, is_made in changes.items() if is_made]
    sparse, dense = folder / files.MODEL_TFLITE, folder / files.DENSE_TFLITE
    if made:
        save_edited(model, sparse, source.content)
    if _store_densely(model):
        save_edited(model, dense, source.content)
        model = read_flatbuffer(sparse)
    else:
        shutil.copyfile(sparse, dense)
    if not conversion.is_as_it_is and encode_sparse_weights(model):
        save_edited(model, sparse, source.content)
    needs = f"The delegate needs {' and '.join(made)}, so it runs the model.tflite that 'edgekit export' writes."
    return [needs] * bool(made)


def _fix_reshapes(model: Any) -> bool:
    """With an open batch size, a flatten works out its shape at run time, and the delegate declines the whole file.

    Returns whether it changed anything.
    """
    graph = model.subgraphs[0]
    before = len(graph.tensors), len(graph.operators or ())
    for op in graph.operators or ():
        if operation_name(model, op) != "RESHAPE" or len(op.inputs) < 2:
            continue
        sides, buffer = graph.tensors[op.outputs[0]].shapeSignature, graph.tensors[op.inputs[1]].buffer
        if sides is not None and list(sides).count(-1) == 1 and model.buffers[buffer].data is None:
            op.inputs = [op.inputs[0], len(graph.tensors)]
            graph.tensors.append(schema.TensorT([len(sides)], schema.TensorType.INT32, len(model.buffers), b"shape"))
            model.buffers.append(schema.BufferT(data=np.array(sides, np.int32).view(np.uint8)))
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.operators or ()):
        if operation_name(model, op) not in _SHAPE_OPS or needed.intersection(op.outputs):
            needed.update(op.inputs)
            kept.append(op)
    graph.operators = kept[::-1]
    return (len(graph.tensors), len(graph.operators)) != before


def _store_densely(model: Any) -> bool:
    """Weights keep their type, so that sizes compare like with like. Returns whether any were sparse."""
    count = len(model.buffers)
    for graph in model.subgraphs:
        for tensor in graph.tensors or ():
            if tensor.sparsity is not None:
                values = _densified(tensor, model.buffers[tensor.buffer])
                tensor.sparsity, tensor.buffer = None, len(model.buffers)
                model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
        kept = []
        for op in graph.operators:
            if operation_name(model, op) == "DENSIFY":
                graph.tensors[op.outputs[0]].buffer = graph.tensors[op.inputs[0]].buffer
            else:
                kept.append(op)
        graph.operators = kept
    drop_unused_buffers(model)
    return len(model.buffers) > count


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
