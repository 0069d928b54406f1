"""Writes a model's TFLite and ONNX files, and runs each against PyTorch."""

import copy
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray
from safetensors.numpy import save_file
from safetensors.torch import save
from torch import nn

from edgekit.bundle import folder as files
from edgekit.bundle.samples import joined, named_inputs
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.errors import EdgekitError, explained
from edgekit.export.editing import GraphEditor
from edgekit.export.int8 import quantise
from edgekit.export.leftovers import drop_unused_buffers, drop_unused_tensors
from edgekit.export.onnx import to_onnx
from edgekit.export.prelu import join_prelus
from edgekit.export.shuffles import simplify_shuffles
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite import to_tflite
from edgekit.inference.litert import LiteModel
from edgekit.models.layout import store_weights_as, to_channel_first
from edgekit.models.tensors import tensors_in
from edgekit.progress import say
from edgekit.quiet import quiet
from edgekit.scratch import scratch_folder

Array = NDArray[np.float32]
# A batch of one for each of the model's inputs, with images channel-last.
Sample = Array | tuple[NDArray[Any], ...]
DOUBTFUL_INT8_ERROR = 0.25


class Names(NamedTuple):
    tflite: str
    onnx: str
    int8: str
    is_sparse: bool


DENSE_NAMES = Names(files.DENSE_TFLITE, files.DENSE_ONNX, files.DENSE_INT8, is_sparse=False)
COMPRESSED_NAMES = Names(files.MODEL_TFLITE, files.MODEL_ONNX, files.MODEL_INT8, is_sparse=True)


def write_model_files(
    folder: Path, dense: nn.Module, compressed: nn.Module, sample: Sample, calibration: Sequence[Array] = ()
) -> None:
    """Everything in a bundle but its manifest.

    With `calibration`, a list of batches of one image, int8 files are added.
    """
    say("exporting the dense model")
    outputs = export_and_verify(dense, sample, folder, DENSE_NAMES, calibration)
    say("exporting the compressed model")
    outputs |= export_and_verify(compressed, sample, folder, COMPRESSED_NAMES, calibration)
    write_sample_and_weights(folder, compressed, sample, outputs)


def write_sample_and_weights(folder: Path, compressed: nn.Module, sample: Sample, outputs: dict[str, Array]) -> None:
    with explained(f"cannot write in {folder}"):
        np.savez(folder / files.SAMPLE, allow_pickle=False, **named_inputs(_each(sample)), **outputs)
        state = {name: tensor.cpu().contiguous().clone() for name, tensor in compressed.state_dict().items()}
        (folder / files.WEIGHTS).write_bytes(save(state))


def write_beside_dense(folder: Path, source: files.Bundle, sample: dict[str, Array], weights: dict[str, Array]) -> None:
    """What a bundle that is cut out of `source` needs besides its own model files."""
    with explained(f"cannot write in {folder}"):
        for name in (files.DENSE_TFLITE, files.DENSE_ONNX):
            shutil.copyfile(source.file(name), folder / name)
        np.savez(folder / files.SAMPLE, allow_pickle=False, **sample)
        save_file(weights, folder / files.WEIGHTS)


def export_and_verify(
    model: nn.Module, sample: Sample, folder: Path, names: Names, calibration: Sequence[Array] = ()
) -> dict[str, Array]:
    """Returns each file's output, by the file's name."""
    model, tflite, onnx = plain_copy(model), folder / names.tflite, folder / names.onnx
    inputs = [torch.from_numpy(array) for array in _each(sample)]
    channel_first = [to_channel_first(tensor) for tensor in inputs]
    with explained(f"the model cannot run on {' and '.join(str(tuple(t.shape)) for t in channel_first)}"):
        with torch.no_grad():
            expected = [tensor.numpy() for tensor in tensors_in(model(*map(torch.clone, channel_first)))]
        if not expected or any(output.dtype != np.float32 for output in expected):
            raise EdgekitError("the model must return float32 tensors; leave steps such as argmax to the app")

    with explained("the model cannot be exported to TFLite"), quiet():
        flatbuffer = to_tflite(model, *inputs)
        stored_densely = bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer)) if calibration else b""
        from_tflite = _write(flatbuffer, tflite, names.is_sparse).each_output(*_each(sample))
    with explained("the model cannot be exported to ONNX"), quiet():
        onnx.write_bytes(to_onnx(model, *channel_first, outputs=len(expected)).SerializeToString())
        session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
        given = named_inputs([tensor.numpy() for tensor in channel_first])
        from_onnx = session.run(None, {used.name: given[used.name] for used in session.get_inputs()})

    outputs = {}
    for name, found in {tflite.name: from_tflite, onnx.name: from_onnx}.items():
        for output, wanted in zip(found, expected, strict=True):
            check_close(name, output, wanted)
        outputs[name] = joined(found)
    if calibration:
        with explained("the model cannot be quantised to int8"), quiet():
            quantised = quantise(stored_densely, calibration)
            outputs[names.int8] = _write(quantised, folder / names.int8, names.is_sparse)(*_each(sample))
        if (error := relative_error(outputs[names.int8], joined(expected))) > DOUBTFUL_INT8_ERROR and len(
            calibration
        ) > 1:
            say(f"warning: on one image, {names.int8} is off by {error:.0%} of the largest output; check its accuracy")
    return outputs


def check_close(file: str, output: Array, expected: Array, tolerance: float = FP32_TOLERANCE) -> None:
    if (error := relative_error(output, expected)) > tolerance:
        raise EdgekitError(
            f"the model cannot be exported: {file} differs from PyTorch by {error:.1e} of the largest output,"
            f" and at most {tolerance:.0e} is allowed"
        )


def try_export(model: nn.Module, sample: Sample, calibration: Sequence[Array] = ()) -> None:
    say("checking that the model can be exported")
    with scratch_folder() as scratch:
        export_and_verify(model, sample, scratch, DENSE_NAMES, calibration)


def write_tflite(model: nn.Module, image: Array, path: Path, is_sparse: bool) -> None:
    with explained("the model cannot be exported to TFLite"), quiet():
        _write(to_tflite(plain_copy(model), torch.from_numpy(image)), path, is_sparse)


def _each(sample: Sample) -> tuple[NDArray[Any], ...]:
    return sample if isinstance(sample, tuple) else (sample,)


def _write(flatbuffer: Any, path: Path, sparse: bool) -> LiteModel:
    # Only after quantising, since the quantiser would leave PRELU and DEPTH_TO_SPACE in float.
    editor = GraphEditor(flatbuffer)
    join_prelus(editor)
    simplify_shuffles(editor)
    drop_unused_tensors(flatbuffer)
    drop_unused_buffers(flatbuffer)
    if sparse:
        encode_sparse_weights(flatbuffer)
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))
    return LiteModel(path)


def plain_copy(model: nn.Module) -> nn.Module:
    """Channel-last weights, which training uses, make the exporters insert gathers."""
    plain = copy.deepcopy(model).cpu().eval()
    store_weights_as(plain, torch.contiguous_format)
    return plain
