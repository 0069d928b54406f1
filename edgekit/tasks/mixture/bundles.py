"""A trained mixture as a bundle, and one of its operating points as another."""

from pathlib import Path

from safetensors.torch import load_model

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle, publish, staging_folder
from edgekit.bundle.graph import stage_names
from edgekit.bundle.manifest import (
    Compression,
    EarlyExit,
    InputSpec,
    Manifest,
    MixtureRecord,
    Point,
    Segmentation,
)
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.data.folders import Splits
from edgekit.data.images import load_input
from edgekit.data.masks import Masks
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES, write_beside_dense, write_sample_and_weights
from edgekit.tasks.mixture import folding, frontier
from edgekit.tasks.mixture.export import write_network, write_points
from edgekit.tasks.mixture.frontier import Candidate
from edgekit.tasks.mixture.grid import Grid, Network
from edgekit.tasks.mixture.network import Mixture
from edgekit.tasks.mixture.running import Signatures, tally_models
from edgekit.tasks.tallies import difference, metric, metric_name
from edgekit.training.job import recorded_versions, split_records

_EARLY_EXIT = "early exit"


def export_and_score(
    model: Mixture,
    chosen: list[Candidate],
    early_exit: EarlyExit,
    splits: Splits,
    masks: Masks | None,
    spec: InputSpec,
    staged: Path,
) -> Manifest:
    grid, name = model.grid, metric_name(model.grid.segments)
    by_id, default = {f"p{number}": point for number, point in enumerate(chosen, 1)}, frontier.default_point(chosen)
    default_id, whole_id = f"p{chosen.index(default) + 1}", f"p{len(chosen)}"
    say(f"exporting {len(chosen)} operating points")
    sample = load_input(splits.train.samples[0].path, spec)[None]
    outputs = write_network(model, model.whole, sample, staged, DENSE_NAMES)
    outputs |= write_network(model, default.network, sample, staged, COMPRESSED_NAMES)
    networks = {key: by_id[key].network for key in (default_id, *by_id)}
    outputs[files.MODEL_TFLITE] = write_points(model, networks, sample, staged / files.MODEL_TFLITE)
    write_sample_and_weights(staged, model, sample, outputs)

    exported = Signatures(staged / files.MODEL_TFLITE)
    models = {key: exported.scorer([key]) for key in by_id}
    models[_EARLY_EXIT] = exported.scorer(stage_names(grid.depth), early_exit.threshold)
    tallies = tally_models(models, splits.report.samples, masks, spec)
    points = {
        key: Point(
            id=key,
            flops=point.flops,
            exit=point.network.end // grid.scales,
            blocks=sorted(point.network.blocks),
            metrics={name: metric(tallies[key])},
            validation={name: point.score},
            difference={name: difference(tallies[whole_id], tallies[key])},
        )
        for key, point in by_id.items()
    }
    early_exit = early_exit.model_copy(update={"metrics": {name: metric(tallies[_EARLY_EXIT])}})
    return Manifest(
        method="mixture",
        input=spec,
        labels=splits.labels,
        segmentation=Segmentation(ignore_label=masks.ignored) if masks else None,
        mixture=MixtureRecord(
            depth=grid.depth, scales=grid.scales, width=grid.width, default_point=default_id, early_exit=early_exit
        ),
        points=list(points.values()),
        metrics={"dense": points[whole_id].metrics, "compressed": points[default_id].metrics},
        difference=points[default_id].difference,
        splits=split_records(splits),
        compression=_compression(model, default.network),
        versions=recorded_versions(),
    )


def _compression(model: Mixture, network: Network) -> Compression:
    before, after = (folding.alone(model, of).named_constants().values() for of in (model.whole, network))
    rate = sum(weights.size for weights in before) / sum(weights.size for weights in after)
    return Compression(rate=rate, whole_model_rate=rate, layers={})


def load_mixture(bundle: Bundle) -> Mixture:
    manifest = bundle.manifest
    if (shape := manifest.mixture) is None:
        raise EdgekitError(f"{bundle.folder} holds no mixture")
    segments = bool(manifest.segmentation)
    model = Mixture(Grid(shape.depth, shape.scales, shape.width, manifest.image.size, len(manifest.labels), segments))
    with explained(f"cannot read the mixture in {bundle.folder}"):
        load_model(model, bundle.file(files.WEIGHTS))
    return model.eval()


def network_of(point: Point, grid: Grid) -> Network:
    return Network(grid.exits[point.exit - 1], frozenset(point.blocks))


def export_point(source: Bundle, point: Point, destination: Path) -> Bundle:
    model, sample = load_mixture(source), source.sample()
    network = network_of(point, model.grid)
    with staging_folder(destination) as staged:
        sample |= write_network(model, network, sample[SAMPLE_INPUT], staged, COMPRESSED_NAMES)
        write_beside_dense(staged, source, sample, folding.alone(model, network).named_constants())
        changes = {
            "mixture": None,
            "points": [point],
            "metrics": source.manifest.metrics | {"compressed": point.metrics},
            "difference": point.difference,
            "compression": _compression(model, network),
        }
        return publish(staged, source.manifest.model_copy(update=changes), destination)
