from pathlib import Path

from edgekit.bundle.folder import SEEN_CAPTIONS, open_bundle
from edgekit.bundle.manifest import Difference, Record, SplitRecord
from edgekit.data.captions import read_scoring_captions
from edgekit.data.folders import read_scoring_split
from edgekit.inference.caption_scoring import score_captions
from edgekit.inference.scoring import SCORED_FILES, score


class Evaluation(Record):
    split: SplitRecord
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


def eval(bundle: str | Path, *, data: str | Path) -> Evaluation:
    """Score a bundle's dense and compressed TFLite files on an image folder, or a captioner's on captions."""
    opened = open_bundle(Path(bundle))
    manifest, trained_on = opened.manifest, opened.manifest.settings.get("data_sha256")
    paths = {name: opened.file(name) for name in (*SCORED_FILES.values(), SEEN_CAPTIONS) if name in manifest.files}
    if manifest.captioning:
        captioned = read_scoring_captions(Path(data), trained_on)
        split = SplitRecord(source=captioned.source, images=len(captioned.images))
        scores = score_captions(paths, captioned.images, manifest.input, manifest.labels)
    else:
        labelled = read_scoring_split(Path(data), manifest.labels, trained_on)
        split = SplitRecord(source=labelled.source, images=len(labelled.samples))
        scores = score(paths, labelled.samples, manifest.input)
    return Evaluation(split=split, metrics=scores.metrics, difference=scores.difference)
