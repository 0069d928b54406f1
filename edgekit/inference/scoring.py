"""Top-1 of a dense and a compressed file on the same images, and how sure their difference is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgekit.bundle import folder as files
from edgekit.bundle.manifest import Difference, InputSpec
from edgekit.core.progress import track
from edgekit.data.folders import Sample
from edgekit.data.images import load_input
from edgekit.inference.litert import Array, LiteModel
from edgekit.inference.puppet import PuppetModel

SCORED_FILES = {
    "dense": files.DENSE_TFLITE,
    "compressed": files.MODEL_TFLITE,
    "dense_int8": files.DENSE_INT8,
    "compressed_int8": files.MODEL_INT8,
}


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


def score(paths: Mapping[str, Path], samples: Sequence[Sample], spec: InputSpec, is_puppet: bool = False) -> Scores:
    """Scores those of a bundle's files, by name, that are TFLite models."""
    models: dict[str, Callable[[Array], Array]] = {
        key: PuppetModel(paths[name]) if is_puppet and name == files.MODEL_TFLITE else LiteModel(paths[name])
        for key, name in SCORED_FILES.items()
        if name in paths
    }
    rows = []
    for path, label in track(samples, "scoring the exported files"):
        batch = load_input(path, spec)[None]
        rows.append([model(batch).argmax() == label for model in models.values()])
    right = dict(zip(models, np.array(rows).T, strict=True))
    difference = {"top1": paired_difference(right["dense"], right["compressed"])}
    if "compressed_int8" in right:
        difference["top1_int8"] = paired_difference(right["compressed"], right["compressed_int8"])
    return Scores({key: {"top1": float(hits.mean())} for key, hits in right.items()}, difference)


def paired_difference(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> Difference:
    """Bonett and Price's adjusted Wald interval, which keeps its width when few images or none disagree."""
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    count = len(before) + 2
    gain, loss = (gained + 1) / count, (lost + 1) / count
    margin = stats.norm.ppf(0.975) * np.sqrt((gain + loss - (gain - loss) ** 2) / count)
    low, high = np.clip([gain - loss - margin, gain - loss + margin], -1, 1)
    return Difference(value=(gained - lost) / len(before), ci95=(low, high))
