"""Writes lists of layers as a bundle's files, and runs each file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from edgekit.bundle.litert import LiteModel
from edgekit.core.errors import explained
from edgekit.export.files import Array, Names, check_close
from edgekit.export.flatbuffer import MAIN_SIGNATURE
from edgekit.export.int8 import read_model, serialised
from edgekit.export.layers import Layers
from edgekit.export.layers_onnx import layers_to_onnx
from edgekit.export.layers_tflite import layers_to_tflite
from edgekit.export.onnx import INPUT
from edgekit.export.sparse import encode_sparse_weights


def write_layer_files(layers: Layers, sample: Array, expected: Array, folder: Path, names: Names) -> dict[str, Array]:
    """Returns each file's channel-last output, by the file's name."""
    tflite, onnx = folder / names.tflite, folder / names.onnx
    content = layers_to_tflite({MAIN_SIGNATURE: layers})
    if names.is_sparse and encode_sparse_weights(flatbuffer := read_model(content)):
        content = serialised(flatbuffer)
    with explained(f"cannot write in {folder}"):
        tflite.write_bytes(content)
        onnx.write_bytes(layers_to_onnx(layers).SerializeToString())
    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
    outputs = {tflite.name: LiteModel(tflite)(sample), onnx.name: run_onnx(session, sample)}
    for name, output in outputs.items():
        check_close(name, output, expected)
    return outputs


def write_signatures(signatures: Mapping[str, Layers], path: Path) -> None:
    with explained(f"cannot write {path}"):
        path.write_bytes(layers_to_tflite(signatures))


def run_onnx(session: onnxruntime.InferenceSession, images: Array) -> Array:
    """Channels come last in both the images and the result."""
    scores: Array = session.run(None, {INPUT: np.moveaxis(images, -1, 1).copy()})[0]
    return np.moveaxis(scores, 1, -1).copy()
