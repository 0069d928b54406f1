"""Writes a mixture's files, and runs every signature of each against PyTorch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from edgekit.bundle.graph import stage_names
from edgekit.errors import explained
from edgekit.export import folding
from edgekit.export.files import Array, Names, check_close
from edgekit.export.layers import Layers
from edgekit.export.layers_onnx import layers_to_onnx
from edgekit.export.layers_tflite import layers_to_tflite
from edgekit.export.onnx import INPUT
from edgekit.inference.litert import LiteModel
from edgekit.inference.points import Signatures
from edgekit.models.grid import Network
from edgekit.models.layout import to_channel_first
from edgekit.models.mixture import Mixture

# What litert-torch calls the only signature of a file.
_ONLY_SIGNATURE = "serving_default"


def write_network(model: Mixture, network: Network, sample: Array, folder: Path, names: Names) -> dict[str, Array]:
    """One network alone. Returns each file's channel-last output, by the file's name."""
    layers, tflite, onnx = folding.alone(model, network), folder / names.tflite, folder / names.onnx
    _write_tflite({_ONLY_SIGNATURE: layers}, tflite)
    with explained(f"cannot write {onnx}"):
        onnx.write_bytes(layers_to_onnx(layers).SerializeToString())
    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
    from_onnx = session.run(None, {INPUT: to_channel_first(torch.from_numpy(sample)).numpy()})[0]
    outputs = {tflite.name: LiteModel(tflite)(sample), onnx.name: np.moveaxis(from_onnx, 1, -1).copy()}
    for name, output in outputs.items():
        check_close(name, output, torch_scores(model, network, sample))
    return outputs


def write_points(model: Mixture, points: Mapping[str, Network], sample: Array, path: Path) -> Array:
    """A signature for each point and each stage. Returns the output of the first point, which is the main graph."""
    stages = stage_names(model.grid.depth)
    signatures = {name: folding.sharing(model, network) for name, network in points.items()}
    _write_tflite(signatures | dict(zip(stages, folding.stages(model), strict=True)), path)
    chains = [([name], network) for name, network in points.items()]
    chains += [(stages[:count], Network.whole(end)) for count, end in enumerate(model.grid.exits, 1)]
    exported = Signatures(path)
    for names, network in chains:
        check_close(
            f"{names[-1]} of {path.name}", exported.run(names, sample).scores, torch_scores(model, network, sample)
        )
    return LiteModel(path)(sample)


@torch.no_grad()
def torch_scores(model: Mixture, network: Network, sample: Array) -> Array:
    scores: Array = model.eval()(to_channel_first(torch.from_numpy(sample)), network).movedim(1, -1).numpy()
    return scores


def _write_tflite(signatures: Mapping[str, Layers], path: Path) -> None:
    with explained(f"cannot write {path}"):
        path.write_bytes(layers_to_tflite(signatures))
