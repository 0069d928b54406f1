"""Writes a Puppet-CNN's files, and runs every level of each against PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import onnxruntime
import torch

from edgekit.bundle import folder as files
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.tolerance import GENERATED_TOLERANCE
from edgekit.core.errors import explained
from edgekit.core.quiet import quiet
from edgekit.export.files import Array, Names, check_close
from edgekit.export.layer_files import run_onnx, write_layer_files
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.backbones import Classifier
from edgekit.tasks.puppet.complexity import Judge
from edgekit.tasks.puppet.layers import backbone_layers
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.onnx import puppet_to_onnx
from edgekit.tasks.puppet.running import PuppetModel
from edgekit.tasks.puppet.tflite import puppet_to_tflite


def write_baked(model: Classifier, network: int, sample: Array, folder: Path, names: Names) -> dict[str, Array]:
    """One network as an ordinary CNN. Returns each file's output, by the file's name."""
    layers = backbone_layers(model, network, sample.shape[1:3])
    return write_layer_files(layers, sample, torch_scores(model, network, sample), folder, names)


def write_puppet(model: Puppet, judge: Judge, samples: Sequence[Array], folder: Path) -> list[dict[str, Array]]:
    """`samples` has an image of each level. Returns, for each, the files' outputs by their names."""
    tflite, onnx, first = folder / files.MODEL_TFLITE, folder / files.MODEL_ONNX, torch.from_numpy(samples[0])
    backbones = [backbone_layers(model, network, samples[0].shape[1:3]) for network in range(len(model.levels))]
    with explained("the complexity function cannot be exported to TFLite"), quiet():
        content = puppet_to_tflite(model, judge, backbones, first)
    with explained("the complexity function cannot be exported to ONNX"), quiet():
        exported = puppet_to_onnx(model, judge, backbones, to_channel_first(first))
    with explained(f"cannot write in {folder}"):
        tflite.write_bytes(content)
        onnx.write_bytes(exported.SerializeToString())

    outputs = []
    with explained("the exported files do not run"), quiet():
        whole, in_parts = LiteModel(tflite), PuppetModel(tflite)
        session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
        for network, sample in enumerate(samples):
            outputs.append({tflite.name: whole(sample), onnx.name: run_onnx(session, sample)})
            expected = torch_scores(model, network, sample)
            for name, output in {**outputs[-1], f"the model that {tflite.name} generates": in_parts(sample)}.items():
                check_close(f"at level {network + 1}, {name}", output, expected, GENERATED_TOLERANCE)
    return outputs


@torch.no_grad()
def torch_scores(model: Classifier, network: int, sample: Array) -> Array:
    scores: Array = model.eval()(to_channel_first(torch.from_numpy(sample)), network).numpy()
    return scores
