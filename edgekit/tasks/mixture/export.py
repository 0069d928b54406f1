"""Writes a mixture's files, and runs every signature of each against PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from edgekit.bundle.graph import read_flatbuffer, stage_names
from edgekit.bundle.litert import LiteModel
from edgekit.core.errors import explained
from edgekit.core.progress import track
from edgekit.core.quiet import quiet
from edgekit.export.files import Array, Names, check_close
from edgekit.export.flatbuffer import MAIN_SIGNATURE
from edgekit.export.int8 import Quantiser, serialised
from edgekit.export.layer_files import write_layer_files, write_signatures
from edgekit.export.layers_tflite import layers_to_tflite
from edgekit.export.signatures import gathered, graph_number
from edgekit.export.sparse import encode_sparse_weights
from edgekit.models.layout import to_channel_first
from edgekit.tasks.mixture import folding
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.network import Mixture
from edgekit.tasks.mixture.running import Signatures


def write_network(model: Mixture, network: Network, sample: Array, folder: Path, names: Names) -> dict[str, Array]:
    """One network alone. Returns each file's channel-last output, by the file's name."""
    return write_layer_files(folding.alone(model, network), sample, torch_scores(model, network, sample), folder, names)


def write_points(model: Mixture, points: Mapping[str, Network], sample: Array, path: Path) -> Array:
    """A signature for each point and each stage. Returns the output of the first point, which is the main graph."""
    stages = stage_names(model.grid.depth)
    signatures = {name: folding.sharing(model, network) for name, network in points.items()}
    write_signatures(signatures | dict(zip(stages, folding.stages(model), strict=True)), path)
    chains = [([name], network) for name, network in points.items()]
    chains += [(stages[:count], Network.whole(end)) for count, end in enumerate(model.grid.exits, 1)]
    exported = Signatures(path)
    for names, network in chains:
        check_close(
            f"{names[-1]} of {path.name}", exported.run(names, sample).scores, torch_scores(model, network, sample)
        )
    return LiteModel(path)(sample)


def write_int8(model: Mixture, points: Mapping[str, Network], sample: Array, path: Path, quantise: Quantiser) -> Array:
    """A signature for each point. A filter has its own scale in int8, so mixing weights leave the stored ones alike."""
    with explained("the mixture cannot be quantised to int8"):
        graphs = {}
        for name, network in track(list(points.items()), f"quantising {path.name}"):
            with quiet():
                graphs[name] = quantise(layers_to_tflite({name: folding.for_int8(model, network)})), 0
    return _write(gathered(graphs), sample, path)


def write_int8_point(source: Path, point: str, sample: Array, path: Path) -> Array:
    every = read_flatbuffer(source)
    alone = gathered({MAIN_SIGNATURE: (every, graph_number(every, point))})
    encode_sparse_weights(alone)
    return _write(alone, sample, path)


def _write(flatbuffer: Any, sample: Array, path: Path) -> Array:
    with explained(f"cannot write {path}"):
        path.write_bytes(serialised(flatbuffer))
    return LiteModel(path)(sample)


@torch.no_grad()
def torch_scores(model: Mixture, network: Network, sample: Array) -> Array:
    scores: Array = model.eval()(to_channel_first(torch.from_numpy(sample)), network).movedim(1, -1).numpy()
    return scores
