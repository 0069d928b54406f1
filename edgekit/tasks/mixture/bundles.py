"""A trained mixture as a bundle, and one of its operating points as another."""

from collections.abc import Mapping
from dataclasses import dataclass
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
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES, Array, write_beside_dense, write_sample_and_weights
from edgekit.export.flatbuffer import MAIN_SIGNATURE
from edgekit.export.int8 import Quantiser
from edgekit.tasks.classification.scoring import open_models
from edgekit.tasks.mixture import folding, frontier
from edgekit.tasks.mixture.export import write_int8, write_int8_point, write_network, write_points
from edgekit.tasks.mixture.frontier import Candidate
from edgekit.tasks.mixture.grid import Grid, Network
from edgekit.tasks.mixture.network import Mixture
from edgekit.tasks.mixture.running import Signatures, tally_models
from edgekit.tasks.scores import staged_models
from edgekit.tasks.tallies import differences, metric, metric_name, scores_from
from edgekit.training.job import recorded_versions, split_records

_EARLY_EXIT = "early exit"


@dataclass(frozen=True)
class Trained:
    """`dense` is `model` unless that is pruned, and then `zeros` counts them."""

    model: Mixture
    dense: Mixture
    chosen: list[Candidate]
    early_exit: EarlyExit
    zeros: Compression | None


def export_and_score(
    trained: Trained, splits: Splits, masks: Masks | None, spec: InputSpec, staged: Path, quantise: Quantiser | None
) -> Manifest:
    grid, name = trained.model.grid, metric_name(trained.model.grid.segments)
    by_id = {f"p{number}": point for number, point in enumerate(trained.chosen, 1)}
    default = f"p{trained.chosen.index(frontier.default_point(trained.chosen)) + 1}"
    say(f"exporting {len(by_id)} operating points")
    sample = load_input(splits.train.samples[0].path, spec)[None]
    _write_files(trained, {key: by_id[key].network for key in (default, *by_id)}, sample, staged, quantise)

    exported, paths = Signatures(staged / files.MODEL_TFLITE), staged_models(staged)
    models = {key: exported.scorer([key]) for key in by_id}
    models |= open_models({key: path for key, path in paths.items() if key.startswith("dense")})
    models[_EARLY_EXIT] = exported.scorer(stage_names(grid.depth), trained.early_exit.threshold)
    if quantise:
        in_int8 = Signatures(staged / files.MODEL_INT8)
        models |= {f"{key}_int8": in_int8.scorer([key]) for key in by_id}
    tallies = tally_models(models, splits.report.samples, masks, spec)
    points = [
        Point(
            id=key,
            flops=point.flops,
            exit=point.network.end // grid.scales,
            blocks=sorted(point.network.blocks),
            metrics={name: metric(tallies[key])},
            int8_metrics={name: metric(tallies[f"{key}_int8"])} if quantise else {},
            validation={name: point.score},
            difference=differences(name, tallies["dense"], tallies[key], tallies.get(f"{key}_int8")),
        )
        for key, point in by_id.items()
    ]
    early_exit = trained.early_exit.model_copy(update={"metrics": {name: metric(tallies[_EARLY_EXIT])}})
    scores = scores_from(name, {key: tallies[key.replace("compressed", default)] for key in paths})
    return Manifest(
        method="mixture",
        input=spec,
        labels=splits.labels,
        segmentation=Segmentation(ignore_label=masks.ignored) if masks else None,
        mixture=MixtureRecord(
            depth=grid.depth, scales=grid.scales, width=grid.width, default_point=default, early_exit=early_exit
        ),
        points=points,
        metrics=scores.metrics,
        difference=scores.difference,
        splits=split_records(splits),
        compression=_compression(trained.model, by_id[default].network, trained.zeros),
        versions=recorded_versions(),
    )


def _write_files(
    trained: Trained, networks: Mapping[str, Network], sample: Array, staged: Path, quantise: Quantiser | None
) -> None:
    """The first network is the default point."""
    model, dense = trained.model, trained.dense
    outputs = write_network(dense, dense.whole, sample, staged, DENSE_NAMES)
    outputs |= write_network(model, next(iter(networks.values())), sample, staged, COMPRESSED_NAMES)
    outputs[files.MODEL_TFLITE] = write_points(model, networks, sample, staged / files.MODEL_TFLITE)
    if quantise:
        contents = {files.DENSE_INT8: (dense, {MAIN_SIGNATURE: dense.whole}), files.MODEL_INT8: (model, networks)}
        outputs |= {name: write_int8(*of, sample, staged / name, quantise) for name, of in contents.items()}
    write_sample_and_weights(staged, model, sample, outputs)


def _compression(model: Mixture, network: Network, zeros: Compression | None) -> Compression:
    """The zeros are the whole mixture's, and `whole_model_rate` is this network's."""
    before, after = (folding.alone(model, of).named_constants() for of in (model.whole, network))
    layers = zeros.layers if zeros else {}
    kept = sum(weights.size * (1 - layers.get(name.removesuffix(".weight"), 0)) for name, weights in after.items())
    rate = sum(weights.size for weights in before.values()) / kept
    if zeros and layers:
        return zeros.model_copy(update={"whole_model_rate": rate})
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
        metrics = source.manifest.metrics | {"compressed": point.metrics}
        if point.int8_metrics:
            every, alone = source.file(files.MODEL_INT8), staged / files.MODEL_INT8
            sample[files.MODEL_INT8] = write_int8_point(every, point.id, sample[SAMPLE_INPUT], alone)
            metrics["compressed_int8"] = point.int8_metrics
        write_beside_dense(staged, source, sample, folding.alone(model, network).named_constants())
        changes = {
            "mixture": None,
            "points": [point],
            "metrics": metrics,
            "difference": point.difference,
            "compression": _compression(model, network, source.manifest.compression),
        }
        return publish(staged, source.manifest.model_copy(update=changes), destination)
