"""Writes a model's TFLite and ONNX files, and runs each against PyTorch."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray
from safetensors.numpy import save_file
from safetensors.torch import save
from torch import nn

from edgekit.bundle import folder as files
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import joined, named_inputs, rounding_key
from edgekit.bundle.tolerance import FP32_TOLERANCE, MOST_ROUNDING, relative_error, rounding_tolerance
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.core.quiet import quiet
from edgekit.core.scratch import scratch_folder
from edgekit.export.editing import GraphEditor
from edgekit.export.endpoints import Endpoints, endpoints_of, name_tflite_endpoints
from edgekit.export.int8 import Quantiser, Sample, arrays_of, serialised, tflite_inputs
from edgekit.export.leftovers import drop_unused_buffers, drop_unused_tensors
from edgekit.export.onnx import to_onnx
from edgekit.export.prelu import join_prelus
from edgekit.export.runners import OnnxRunner, Runner, TfliteRunner
from edgekit.export.shuffles import simplify_shuffles
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite import to_tflite
from edgekit.export.verification import Reference
from edgekit.models.layout import store_weights_as, to_channel_first
from edgekit.models.torch_masks import copy_without_masks

Array = NDArray[np.float32]
DOUBTFUL_INT8_ERROR = 0.25


class Names(NamedTuple):
    tflite: str
    onnx: str
    int8: str
    is_sparse: bool


DENSE_NAMES = Names(files.DENSE_TFLITE, files.DENSE_ONNX, files.DENSE_INT8, is_sparse=False)
COMPRESSED_NAMES = Names(files.MODEL_TFLITE, files.MODEL_ONNX, files.MODEL_INT8, is_sparse=True)


def write_model_files(
    folder: Path, dense: nn.Module, compressed: nn.Module, sample: Sample, quantise: Quantiser | None = None
) -> None:
    """Everything in a bundle but its manifest.

    With `quantise`, int8 files are added.
    """
    say("exporting the dense model")
    outputs = export_and_verify(dense, sample, folder, DENSE_NAMES, quantise)
    if compressed is dense and not quantise:
        outputs |= _store_sparsely(folder, sample, outputs)
    else:
        say("exporting the compressed model")
        outputs |= export_and_verify(compressed, sample, folder, COMPRESSED_NAMES, quantise)
    write_sample_and_weights(folder, compressed, sample, outputs)


def _store_sparsely(folder: Path, sample: Sample, dense_outputs: dict[str, Array]) -> dict[str, Array]:
    """The compressed files of a model that came with its zeros, which need no second conversion."""
    with explained(f"cannot write in {folder}"), quiet():
        flatbuffer = read_flatbuffer(folder / files.DENSE_TFLITE)
        encode_sparse_weights(flatbuffer)
        (folder / files.MODEL_TFLITE).write_bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))
        shutil.copyfile(folder / files.DENSE_ONNX, folder / files.MODEL_ONNX)
        output = LiteModel(folder / files.MODEL_TFLITE)(*tflite_inputs(sample))
    check_close(files.MODEL_TFLITE, output, dense_outputs[files.DENSE_TFLITE])
    return {name.replace("dense", "model"): of for name, of in dense_outputs.items()} | {files.MODEL_TFLITE: output}


def write_sample_and_weights(folder: Path, compressed: nn.Module, sample: Sample, outputs: dict[str, Array]) -> None:
    with explained(f"cannot write in {folder}"):
        inputs = named_inputs(tflite_inputs(sample))
        np.savez(folder / files.SAMPLE, allow_pickle=False, **inputs, **outputs)
        state = {name: tensor.cpu().contiguous().clone() for name, tensor in compressed.state_dict().items()}
        (folder / files.WEIGHTS).write_bytes(save(state))


def write_beside_dense(folder: Path, source: files.Bundle, sample: dict[str, Array], weights: dict[str, Array]) -> None:
    """What a bundle that is cut out of `source` needs besides its own model files."""
    with explained(f"cannot write in {folder}"):
        for name in source.manifest.files.keys() & {files.DENSE_TFLITE, files.DENSE_ONNX, files.DENSE_INT8}:
            shutil.copyfile(source.file(name), folder / name)
        np.savez(folder / files.SAMPLE, allow_pickle=False, **sample)
        save_file(weights, folder / files.WEIGHTS)


def export_and_verify(
    model: nn.Module, sample: Sample, folder: Path, names: Names, quantise: Quantiser | None = None
) -> dict[str, Array]:
    """Returns each file's output, by the file's name."""
    model, tflite, onnx = plain_copy(model), folder / names.tflite, folder / names.onnx
    inputs = [torch.from_numpy(array) for array in arrays_of(sample)]
    channel_first = [to_channel_first(tensor) for tensor in inputs]
    with explained(f"the model cannot run on {' and '.join(str(tuple(t.shape)) for t in channel_first)}"):
        traced = Reference(model, channel_first)
    traced.check_exportable()
    endpoints, unseen = endpoints_of(model, len(inputs), len(traced.outputs)), traced.unseen()

    def verified(file: Runner) -> Array:
        found = traced.check(file)
        for reference in unseen:
            reference.check(file)
        return joined(found)

    with explained("the model cannot be exported to TFLite"), quiet():
        flatbuffer = to_tflite(model, *inputs)
        stored_densely = serialised(flatbuffer) if quantise else b""
        _write(flatbuffer, tflite, names.is_sparse, endpoints)
    outputs = {tflite.name: verified(TfliteRunner(tflite))}
    with explained("the model cannot be exported to ONNX"), quiet():
        exported = to_onnx(model, *channel_first, outputs=len(traced.outputs), names=endpoints)
        onnx.write_bytes(exported.SerializeToString())
        runner = OnnxRunner(onnx, endpoints.inputs or list(named_inputs(arrays_of(sample))))
    outputs[onnx.name] = verified(runner)
    if rounding_tolerance(rounding := relative_error(outputs[tflite.name], outputs[onnx.name])) > FP32_TOLERANCE:
        outputs[rounding_key(tflite.name)] = np.array(min(rounding, MOST_ROUNDING), np.float32)
    if quantise:
        if len(quantise.samples) > 1:
            say(f"quantising it on {len(quantise.samples)} examples")
        with explained("the model cannot be quantised to int8"), quiet():
            _write(quantise(stored_densely), folder / names.int8, names.is_sparse, endpoints)
            outputs[names.int8] = LiteModel(folder / names.int8)(*tflite_inputs(sample))
        error = relative_error(outputs[names.int8], outputs[tflite.name])
        if error > DOUBTFUL_INT8_ERROR and len(quantise.samples) > 1:
            say(f"warning: on one image, {names.int8} is off by {error:.0%} of the largest output; check its accuracy")
    return outputs


def check_close(file: str, output: Array, expected: Array, tolerance: float = FP32_TOLERANCE) -> None:
    if (error := relative_error(output, expected)) > tolerance:
        raise EdgekitError(
            f"the model cannot be exported: {file} differs from PyTorch by {error:.1e} of the largest output,"
            f" and at most {tolerance:.0e} is allowed"
        )


def try_export(model: nn.Module, sample: Sample, quantise: Quantiser | None = None) -> None:
    say("checking that the model can be exported")
    with scratch_folder() as scratch:
        export_and_verify(model, sample, scratch, DENSE_NAMES, quantise)


def write_tflite_files(
    model: nn.Module, sample: Sample, folder: Path, names: Names, quantise: Quantiser | None
) -> None:
    """Unchecked, for trials. The files that ship come from `export_and_verify`."""
    with explained("the model cannot be exported to TFLite"), quiet():
        flatbuffer = to_tflite(plain_copy(model), *map(torch.from_numpy, arrays_of(sample)))
        if quantise:
            _write(quantise(serialised(flatbuffer)), folder / names.int8, names.is_sparse, Endpoints())
        _write(flatbuffer, folder / names.tflite, names.is_sparse, Endpoints())


def _write(flatbuffer: Any, path: Path, sparse: bool, endpoints: Endpoints) -> None:
    # Only after quantising, since the quantiser would leave PRELU and DEPTH_TO_SPACE in float.
    editor = GraphEditor(flatbuffer)
    join_prelus(editor)
    simplify_shuffles(editor)
    name_tflite_endpoints(flatbuffer, endpoints)
    drop_unused_tensors(flatbuffer)
    drop_unused_buffers(flatbuffer)
    if sparse:
        encode_sparse_weights(flatbuffer)
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))


def plain_copy(model: nn.Module) -> nn.Module:
    """Channel-last weights, which training uses, make the exporters insert gathers."""
    plain = copy_without_masks(model).cpu().eval()
    store_weights_as(plain, torch.contiguous_format)
    return plain
