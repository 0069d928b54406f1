"""Writes a mixture's files, and runs every signature of each against PyTorch."""

from collections.abc import Mapping
from pathlib import Path

import torch

from edgekit.bundle.graph import stage_names
from edgekit.bundle.litert import LiteModel
from edgekit.export.files import Array, Names, check_close
from edgekit.export.layer_files import write_layer_files, write_signatures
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


@torch.no_grad()
def torch_scores(model: Mixture, network: Network, sample: Array) -> Array:
    scores: Array = model.eval()(to_channel_first(torch.from_numpy(sample)), network).movedim(1, -1).numpy()
    return scores
