"""Top-1 and mean IoU as one sum over images, so that any choice of images can be scored afterwards."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.manifest import Difference
from edgekit.data.masks import UNLABELLED
from edgekit.tasks.scores import Scores, paired_difference

# By image: the hits of each class, and then what they are out of. Top-1 counts as one class.
Tallies = NDArray[np.int64]

_RESAMPLES = 1000


def metric_name(segments: bool) -> str:
    return "miou" if segments else "top1"


def tally(predicted: NDArray[Any], truth: NDArray[Any], classes: int, ignored: int | None = None) -> Tallies:
    """Of one image: two labels, or two masks. `ignored` is no class, even if the model has an output for it."""
    if not truth.ndim:
        return np.array([[predicted == truth], [1]], np.int64)
    is_labelled = truth != UNLABELLED
    pairs = truth[is_labelled].astype(np.int64) * classes + predicted[is_labelled]
    confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    hits = confusion.diagonal()
    counts: Tallies = np.stack([hits, confusion.sum(0) + confusion.sum(1) - hits]) * (np.arange(classes) != ignored)
    return counts


def metric(tallies: Tallies) -> float:
    """A class that neither occurs nor is predicted does not count."""
    hits, totals = tallies.sum(0)
    return float(np.mean(hits[totals > 0] / totals[totals > 0])) if totals.any() else 0.0


def difference(before: Tallies, after: Tallies) -> Difference:
    if before.shape[-1] == 1:
        return paired_difference(before[:, 0, 0] > 0, after[:, 0, 0] > 0)
    draws = np.random.default_rng(0).integers(len(before), size=(_RESAMPLES, len(before)))
    low, high = np.percentile([metric(after[draw]) - metric(before[draw]) for draw in draws], [2.5, 97.5])
    return Difference(value=metric(after) - metric(before), ci95=(low, high))


def differences(name: str, dense: Tallies, compressed: Tallies, in_int8: Tallies | None) -> dict[str, Difference]:
    found = {name: difference(dense, compressed)}
    return found if in_int8 is None else found | {f"{name}_int8": difference(compressed, in_int8)}


def scores_from(name: str, tallies: Mapping[str, Tallies]) -> Scores:
    """`tallies` are by the files' keys in a manifest's metrics."""
    changes = differences(name, tallies["dense"], tallies["compressed"], tallies.get("compressed_int8"))
    return Scores({key: {name: metric(of)} for key, of in tallies.items()}, changes)
