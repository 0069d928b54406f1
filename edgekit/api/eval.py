from pathlib import Path

from edgekit.bundle.folder import open_bundle
from edgekit.bundle.manifest import Difference, Record, SplitRecord
from edgekit.data.folders import read_scoring_split
from edgekit.inference.scoring import SCORED_FILES, score


class Evaluation(Record):
    split: SplitRecord
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


def eval(bundle: str | Path, *, data: str | Path) -> Evaluation:
    """Score a bundle's dense and compressed TFLite files on an image folder."""
    opened = open_bundle(Path(bundle))
    split = read_scoring_split(Path(data), opened.manifest.labels, opened.manifest.settings.get("data_sha256"))
    paths = {name: opened.file(name) for name in SCORED_FILES.values() if name in opened.manifest.files}
    scores = score(paths, split.samples, opened.manifest.input)
    return Evaluation(
        split=SplitRecord(source=split.source, images=len(split.samples)),
        metrics=scores.metrics,
        difference=scores.difference,
    )
