"""Top-1 of a dense and a compressed file on the same images, and how sure their difference is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgekit.bundle.manifest import Difference, InputSpec
from edgekit.data.folders import Sample
from edgekit.data.images import load_input
from edgekit.inference.litert import LiteModel
from edgekit.progress import track


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


def score(dense: Path, compressed: Path, samples: Sequence[Sample], spec: InputSpec) -> Scores:
    models = [LiteModel(dense), LiteModel(compressed)]
    rows = []
    for path, label in track(samples, "scoring the exported files"):
        batch = load_input(path, spec)[None]
        rows.append([model(batch).argmax() == label for model in models])
    dense_right, compressed_right = np.array(rows).T
    return Scores(
        {"dense": {"top1": float(dense_right.mean())}, "compressed": {"top1": float(compressed_right.mean())}},
        {"top1": paired_difference(dense_right, compressed_right)},
    )


def paired_difference(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> Difference:
    """Bonett and Price's adjusted Wald interval, which keeps its width when few images or none disagree."""
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    count = len(before) + 2
    gain, loss = (gained + 1) / count, (lost + 1) / count
    margin = stats.norm.ppf(0.975) * np.sqrt((gain + loss - (gain - loss) ** 2) / count)
    low, high = np.clip([gain - loss - margin, gain - loss + margin], -1, 1)
    return Difference(value=(gained - lost) / len(before), ci95=(low, high))
