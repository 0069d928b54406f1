"""Top-1 of a bundle's files, on the same images."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.manifest import InputSpec, Manifest
from edgekit.core.progress import track
from edgekit.data.folders import Sample, read_scoring_split
from edgekit.data.images import load_input
from edgekit.tasks.scores import Evaluation, Scores, paired_difference

Models = Mapping[str, Callable[[Array], Array]]


def open_models(paths: Mapping[str, Path]) -> dict[str, Callable[[Array], Array]]:
    return {key: LiteModel(path) for key, path in paths.items()}


def score(models: Models, samples: Sequence[Sample], spec: InputSpec) -> Scores:
    rows = []
    for path, label in track(samples, "scoring the exported files"):
        batch = load_input(path, spec)[None]
        rows.append([model(batch).argmax() == label for model in models.values()])
    right = dict(zip(models, np.array(rows).T, strict=True))
    difference = {"top1": paired_difference(right["dense"], right["compressed"])}
    if "compressed_int8" in right:
        difference["top1_int8"] = paired_difference(right["compressed"], right["compressed_int8"])
    return Scores({key: {"top1": float(hits.mean())} for key, hits in right.items()}, difference)


def evaluate(models: Models, manifest: Manifest, data: Path) -> Evaluation:
    image = manifest.image
    split = read_scoring_split(data, manifest.labels, manifest.settings.get("data_sha256"))
    return Evaluation.of(split.source, len(split.samples), score(models, split.samples, image))
