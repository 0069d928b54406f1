"""Writes a model's TFLite and ONNX files, and runs each against PyTorch."""

import copy
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray
from safetensors.torch import save
from torch import nn

from edgekit.bundle import folder as files
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.errors import EdgekitError, explained
from edgekit.export.onnx import INPUT, to_onnx
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite import to_tflite
from edgekit.inference.litert import LiteModel
from edgekit.models.layout import store_weights_as, to_channel_first
from edgekit.progress import say
from edgekit.quiet import quiet

Array = NDArray[np.float32]


def write_model_files(folder: Path, dense: nn.Module, compressed: nn.Module, sample: Array) -> None:
    """Everything in a bundle but its manifest. `sample` is a batch of one channel-last image."""
    say("exporting the dense model")
    outputs = export_and_verify(dense, sample, folder / files.DENSE_TFLITE, folder / files.DENSE_ONNX, sparse=False)
    say("exporting the compressed model")
    outputs |= export_and_verify(
        compressed, sample, folder / files.MODEL_TFLITE, folder / files.MODEL_ONNX, sparse=True
    )
    with explained(f"cannot write in {folder}"):
        np.savez(folder / files.SAMPLE, allow_pickle=False, **{files.SAMPLE_INPUT: sample}, **outputs)
        state = {name: tensor.cpu().contiguous().clone() for name, tensor in compressed.state_dict().items()}
        (folder / files.WEIGHTS).write_bytes(save(state))


def export_and_verify(model: nn.Module, sample: Array, tflite: Path, onnx: Path, sparse: bool) -> dict[str, Array]:
    """Returns each file's output, by the file's name."""
    model = _plain_copy(model)
    channel_first = to_channel_first(torch.from_numpy(sample))
    with torch.no_grad():
        expected = model(channel_first.clone()).numpy()

    with explained("the model cannot be exported to TFLite"), quiet():
        flatbuffer = to_tflite(model, torch.from_numpy(sample))
        if sparse:
            encode_sparse_weights(flatbuffer)
        tflite.write_bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))
        from_tflite = LiteModel(tflite)(sample)
    with explained("the model cannot be exported to ONNX"), quiet():
        onnx.write_bytes(to_onnx(model, channel_first).SerializeToString())
        session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
        from_onnx = session.run(None, {INPUT: channel_first.numpy()})[0]

    outputs = {tflite.name: from_tflite, onnx.name: from_onnx}
    for name, output in outputs.items():
        if (error := relative_error(output, expected)) > FP32_TOLERANCE:
            raise EdgekitError(
                f"the model cannot be exported: {name} differs from PyTorch by {error:.1e} of the largest output,"
                f" and at most {FP32_TOLERANCE:.0e} is allowed"
            )
    return outputs


def _plain_copy(model: nn.Module) -> nn.Module:
    """Channel-last weights, which training uses, make the exporters insert gathers."""
    plain = copy.deepcopy(model).cpu().eval()
    store_weights_as(plain, torch.contiguous_format)
    return plain
