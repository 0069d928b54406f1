"""Stores a bundle's weights in float16, behind a DEQUANTIZE op. Runtimes widen them at load, and compute as before."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.expectations import Expectations
from edgekit.bundle.graph import COMPLEXITY, GENERATE, operation_name, read_flatbuffer
from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.samples import inputs_of
from edgekit.bundle.tolerance import FP16_TOLERANCE
from edgekit.core.errors import explained
from edgekit.export.leftovers import drop_unused_buffers
from edgekit.export.saving import save_edited
from edgekit.export.sparse import barred_from_sparse_float16

# Which of an op's inputs are weights. Biases are small, and other constants, such as anchors, need their digits.
_WEIGHTS = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D", "CONV_3D_TRANSPOSE"), (1,)),
    **dict.fromkeys(("FULLY_CONNECTED", "EMBEDDING_LOOKUP"), (1,)),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), tuple(range(1, 9))),
    "BATCH_MATMUL": (0, 1),
    "GATHER": (0,),
}
# Fewer weights save less than the added op takes.
_FEWEST_WEIGHTS = 128
# The first that takes float16.
_DEQUANTIZE_VERSION = 3
# Gives what a bundle's sample holds for a file.
SampleRunner = Callable[[Path, Sequence[NDArray[Any]]], Array]


def run_main_graph(path: Path, inputs: Sequence[NDArray[Any]]) -> Array:
    return LiteModel(path)(*inputs)


def store_in_float16(folder: Path, run: SampleRunner = run_main_graph) -> list[str]:
    """Rewrites model.tflite and dense.tflite in a bundle that is not yet published, and their outputs in its sample.

    Returns sentences for the user on what that changed.
    """
    notes = []
    with explained("cannot store the weights in float16"):
        with np.load(folder / files.SAMPLE) as arrays:
            sample = dict(arrays)
        inputs = inputs_of(sample)
        for name in (files.DENSE_TFLITE, files.MODEL_TFLITE):
            path, model = folder / name, read_flatbuffer(folder / name)
            signatures = {(entry.signatureKey or b"").decode() for entry in model.signatureDefs or ()}
            if {COMPLEXITY, GENERATE} <= signatures:
                raise ValueError("a Puppet-CNN's generator needs float32")
            halved, left = _halve_weights(model)
            if name == files.MODEL_TFLITE and left:
                notes.append(f"float16 cannot hold the weights of {left} layer{'s' * (left > 1)}, which stay float32.")
            elif name == files.MODEL_TFLITE and not halved:
                notes.append("The model has no float32 weights that can be stored in float16.")
            if not halved:
                continue
            before = Expectations(path, inputs)
            save_edited(model, path, path.read_bytes())
            outputs = run(path, inputs)
            if (error := before.error(outputs, sample[name], FP16_TOLERANCE)) > FP16_TOLERANCE:
                raise ValueError(
                    f"the outputs of {name} change by {error:.1e} of the largest, and at most {FP16_TOLERANCE:.0e}"
                    " is allowed; leave out --float16"
                )
            sample[name] = outputs
            if name == files.MODEL_TFLITE:
                notes.append(f"float16 weights change the sample's outputs by {error:.0e} of the largest.")
        np.savez(folder / files.SAMPLE, allow_pickle=False, **sample)
    return notes


def _halve_weights(model: Any) -> tuple[int, int]:
    """Returns how many tensors it changed, and how many float16 cannot hold."""
    code, halved, left = schema.BuiltinOperator.DEQUANTIZE, 0, 0
    model.operatorCodes.append(schema.OperatorCodeT(code, version=_DEQUANTIZE_VERSION, builtinCode=code))
    # Signatures share their weights, and must still.
    buffers: dict[int, int | None] = {}
    for graph in model.subgraphs:
        sparse = {op.outputs[0]: op for op in graph.operators if operation_name(model, op) == "DENSIFY"}
        unpacking, barred = {}, barred_from_sparse_float16(model, graph).intersection(sparse)
        for weights, layer in _weights(model, graph).items():
            wide = graph.tensors[weights]
            stored = graph.tensors[sparse[weights].inputs[0]] if weights in sparse else wide
            data = model.buffers[stored.buffer].data
            if data is None or len(data) < 4 * _FEWEST_WEIGHTS or weights in barred:
                continue
            if stored.buffer not in buffers:
                halves = _halves(np.frombuffer(data, np.float32))
                buffers[stored.buffer] = None if halves is None else len(model.buffers)
                model.buffers += [] if halves is None else [schema.BufferT(data=halves.view(np.uint8))]
            if (buffer := buffers[stored.buffer]) is None:
                left += 1
                continue
            half = copy.copy(wide)
            half.type, half.name = schema.TensorType.FLOAT16, (layer.name or b"") + b".float16"
            if weights in sparse:
                stored.type, stored.buffer, sparse[weights].outputs = half.type, buffer, [len(graph.tensors)]
            else:
                half.buffer, wide.buffer = buffer, 0
            unpacking[weights] = schema.OperatorT(len(model.operatorCodes) - 1, [len(graph.tensors)], [weights])
            graph.tensors.append(half)
        halved += len(unpacking)
        graph.operators = [
            each for op in graph.operators for each in (*(unpacking.pop(t) for t in op.inputs if t in unpacking), op)
        ]
    drop_unused_buffers(model)
    return halved, left


def _weights(model: Any, graph: Any) -> dict[int, Any]:
    """The float32 tensors that are read as weights, each with the output of a layer that does."""
    found = {}
    for op in graph.operators:
        for place in _WEIGHTS.get(operation_name(model, op), ()):
            tensor = graph.tensors[op.inputs[place]]
            # An op that reads sparse weights without a DENSIFY takes them only in float32.
            if op.inputs[place] >= 0 and tensor.type == schema.TensorType.FLOAT32 and tensor.sparsity is None:
                found[op.inputs[place]] = graph.tensors[op.outputs[0]]
    return found


def _halves(weights: NDArray[np.float32]) -> NDArray[np.float16] | None:
    """None if some are too large for float16, or all so small that they would lose their digits."""
    limits = np.finfo(np.float16)
    largest = float(np.abs(weights).max())
    return weights.astype(np.float16) if largest == 0 or float(limits.tiny) <= largest <= float(limits.max) else None
