"""Writes a captioner's encoder and one decoder step, and runs each file against PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from edgekit.bundle.folder import step_file
from edgekit.bundle.graph import ENCODE, STEP, read_graph
from edgekit.core.errors import explained
from edgekit.core.quiet import quiet
from edgekit.export.files import Array, Names, check_close, plain_copy
from edgekit.export.int8 import FloatLayers, Quantiser, serialised
from edgekit.export.onnx import stage_to_onnx
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite import Signature, signatures_to_tflite
from edgekit.models.layout import to_channel_first
from edgekit.tasks.captioning.encoder import feature_map
from edgekit.tasks.captioning.network import Captioner
from edgekit.tasks.captioning.running import Stage, Stages, first_inputs, first_probabilities, open_captioner

# Name the ops that belong to no module.
_BEGIN_SCOPE, _STEP_SCOPE = "decoder.begin", "decoder.step"
_NO_TFLITE = "the model cannot be exported to TFLite"


class _Stage(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        assert isinstance(model, Captioner)
        self.encoder, self.decoder = model.encoder, model.decoder
        self.eval()


class _Encode(_Stage):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        begun = self.decoder.begin(feature_map(self.encoder, image))
        return dict(zip(("features", "keys", "state"), begun, strict=True))


class _EncodeChannelLast(_Encode):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return super().forward(to_channel_first(image))


class _Step(_Stage):
    def forward(self, words: Tensor, state: Tensor, features: Tensor, keys: Tensor) -> dict[str, Tensor]:
        return dict(zip(("probabilities", "next_state"), self.decoder.step(words, state, features, keys), strict=True))


def torch_stages(model: Captioner, beam: int) -> Stages:
    def with_arrays(module: nn.Module) -> Stage:
        @torch.no_grad()
        def call(**arrays: Array) -> dict[str, Array]:
            return {name: tensor.numpy() for name, tensor in module(**_tensors(arrays)).items()}

        return call

    plain = plain_copy(model)
    return Stages(with_arrays(_EncodeChannelLast(plain)), with_arrays(_Step(plain)), beam)


def export_captioner(
    model: Captioner, sample: Array, beam: int, folder: Path, names: Names, quantise: Quantiser | None = None
) -> dict[str, Array]:
    """Returns the first step's probabilities from each file, by the file's name."""
    flatbuffer = _converted(model, sample, beam)
    stored_densely = serialised(flatbuffer) if quantise else b""
    outputs = {
        names.tflite: _write_verified(flatbuffer, model, sample, beam, folder / names.tflite, names.is_sparse),
        names.onnx: _write_onnx(model, sample, beam, folder / names.onnx),
    }
    if quantise:
        with explained("the model cannot be quantised to int8"), quiet():
            _write(quantise(stored_densely), folder / names.int8, names.is_sparse)
            outputs[names.int8] = first_probabilities(folder / names.int8, [sample])
    return outputs


def float_decoder(is_pruned: bool) -> FloatLayers:
    """A state in int8 would gather rounding at every word. LiteRT cannot read a linear layer's sparse int8 weights."""
    return FloatLayers("decoder.", is_dynamic=not is_pruned)


def write_tflite(model: Captioner, sample: Array, beam: int, path: Path, is_sparse: bool) -> Array:
    return _write_verified(_converted(model, sample, beam), model, sample, beam, path, is_sparse)


def _converted(model: Captioner, sample: Array, beam: int) -> Any:
    signatures = {
        ENCODE: Signature(_EncodeChannelLast, _tensors({"image": sample}), _BEGIN_SCOPE),
        STEP: Signature(_Step, _tensors(first_inputs(torch_stages(model, beam), sample)), _STEP_SCOPE),
    }
    with explained(_NO_TFLITE), quiet():
        return signatures_to_tflite(plain_copy(model), signatures)


def _write_verified(flatbuffer: Any, model: Captioner, sample: Array, beam: int, path: Path, is_sparse: bool) -> Array:
    with explained(_NO_TFLITE), quiet():
        _write(flatbuffer, path, is_sparse)
        return _verified(path.name, open_captioner(path), torch_stages(model, beam), sample)


def _write(flatbuffer: Any, path: Path, is_sparse: bool) -> None:
    if is_sparse:
        encode_sparse_weights(flatbuffer)
    path.write_bytes(serialised(flatbuffer))


def _write_onnx(model: Captioner, sample: Array, beam: int, path: Path) -> Array:
    plain, expected = plain_copy(model), torch_stages(model, beam)

    def write(stage: Callable[[nn.Module], nn.Module], inputs: dict[str, Any], scope: str, file: Path) -> Stage:
        file.write_bytes(stage_to_onnx(stage(plain), _tensors(inputs), scope).SerializeToString())
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        outputs = [output.name for output in session.get_outputs()]
        return lambda **arrays: dict(zip(outputs, session.run(None, arrays), strict=True))

    def channel_first(image: Array) -> Array:
        return np.ascontiguousarray(image.transpose(0, 3, 1, 2))

    with explained("the model cannot be exported to ONNX"), quiet():
        encode = write(_Encode, {"image": channel_first(sample)}, _BEGIN_SCOPE, path)
        step = write(_Step, first_inputs(expected, sample), _STEP_SCOPE, path.with_name(step_file(path.name)))
        return _verified(
            path.name, Stages(lambda image: encode(image=channel_first(image)), step, beam), expected, sample
        )


def _verified(name: str, exported: Stages, expected: Stages, sample: Array) -> Array:
    """Two steps, as an LSTM's memory is all zero in the first."""
    results = []
    for stages in (exported, expected):
        inputs = first_inputs(stages, sample)
        first = stages.step(**inputs)
        results.append(
            {**inputs, **stages.step(**inputs | {"state": first["next_state"]}), "first": first["probabilities"]}
        )
    for key, wanted in results[1].items():
        check_close(name, results[0][key], wanted)
    probabilities: Array = results[0]["first"]
    return probabilities


def _tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def read_decoder_rate(path: Path) -> float:
    """The decoder's weights and biases over those that are not zero, as the file stores them."""
    nodes = [node for node in read_graph(path).nodes.values() if node.layer.startswith("decoder.")]
    biases = sum(node.biases for node in nodes)
    return (sum(node.weights for node in nodes) + biases) / (sum(node.nonzero_weights for node in nodes) + biases)
