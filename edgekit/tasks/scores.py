"""The scores of a dense and a compressed file on the same data, and how sure their difference is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Difference, Manifest, SplitRecord
from edgekit.bundle.metrics import METRICS, SCORED_FILES, main_metric
from edgekit.core.progress import say
from edgekit.core.records import Record

_STEPS = (
    ("dense", "compressed", "prune it less, or give it more --epochs"),
    ("compressed", "compressed_int8", "ship the float file"),
)
_SHARES, _LEAST_KEPT, _MOST_DB_LOST = ("top1", "miou", "map"), 0.8, 2
_LEAST_AGREEMENT = {"agreement": 0.5, "snr_db": 3}


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


class Evaluation(Record):
    split: SplitRecord
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]

    @classmethod
    def of(cls, source: str, count: int, scores: Scores) -> Self:
        return cls(split=SplitRecord(source=source, images=count), **vars(scores))

    @classmethod
    def stored_in(cls, manifest: Manifest) -> Self | None:
        split = manifest.splits.get("report")
        return cls(split=split, metrics=manifest.metrics, difference=manifest.difference) if split else None

    def added_to(self, manifest: Manifest, **other_splits: SplitRecord) -> Manifest:
        splits = other_splits | {"report": self.split}
        return manifest.model_copy(update={"metrics": self.metrics, "difference": self.difference, "splits": splits})


def staged_models(folder: Path) -> dict[str, Path]:
    """The TFLite files of a bundle that is being written, by their keys in a manifest's metrics."""
    return {key: folder / name for key, name in SCORED_FILES.items() if (folder / name).exists()}


def models_of(bundle: Bundle) -> dict[str, Path]:
    return {key: bundle.file(name) for key, name in SCORED_FILES.items() if name in bundle.manifest.files}


def warn_of_collapse(metrics: Mapping[str, Mapping[str, float]]) -> None:
    for before, after, advice in _STEPS:
        for name, value in metrics.get(after, {}).items():
            if _has_collapsed(name, metrics[before].get(name), value):
                say(f"warning: accuracy has collapsed in the {after.replace('_', ' ')} model; {advice}")
                return


def _has_collapsed(name: str, before: float | None, after: float) -> bool:
    if name in _LEAST_AGREEMENT:
        return after < _LEAST_AGREEMENT[name]
    if before is None:
        return False
    return after < before - _MOST_DB_LOST if name == "psnr" else name in _SHARES and after < _LEAST_KEPT * before


class Drop(NamedTuple):
    """What a file loses against the dense one."""

    metric: str
    value: float

    def __str__(self) -> str:
        return f"{self.value:z.3g} {METRICS[self.metric].unit}"


def drop_in(metrics: Mapping[str, Mapping[str, float]]) -> Drop:
    """By the most telling metric that there is."""
    metric = main_metric(metrics)
    assert metric
    dense = metrics["dense"].get(metric.name, metric.exact or 1)
    return Drop(metric.name, metric.loss(dense, metrics["compressed"][metric.name]))


def paired_difference(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> Difference:
    """Bonett and Price's adjusted Wald interval, which keeps its width when few images or none disagree."""
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    count = len(before) + 2
    gain, loss = (gained + 1) / count, (lost + 1) / count
    margin = NormalDist().inv_cdf(0.975) * np.sqrt((gain + loss - (gain - loss) ** 2) / count)
    low, high = np.clip([gain - loss - margin, gain - loss + margin], -1, 1)
    return Difference(value=(gained - lost) / len(before), ci95=(low, high))
