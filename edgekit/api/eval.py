from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import SEEN_CAPTIONS
from edgekit.bundle.manifest import Difference, SplitRecord
from edgekit.core.errors import enough_memory
from edgekit.core.records import Record
from edgekit.core.settings import given_path
from edgekit.data.captions import read_scoring_captions
from edgekit.data.folders import read_scoring_split
from edgekit.data.masks import read_scoring_masks
from edgekit.data.named import data_folder
from edgekit.inference.caption_scoring import score_captions
from edgekit.inference.points import score_masks
from edgekit.inference.scoring import SCORED_FILES, score


class Evaluation(Record):
    split: SplitRecord
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


@enough_memory()
def eval(bundle: str | Path, *, data: str | Path) -> Evaluation:
    """Score a bundle's dense and compressed TFLite files on the kind of data that it was trained on."""
    opened, folder = open_checked_bundle(given_path(bundle, "bundle")), data_folder(data)
    manifest, trained_on = opened.manifest, opened.manifest.settings.get("data_sha256")
    image = manifest.image
    paths = {name: opened.file(name) for name in (*SCORED_FILES.values(), SEEN_CAPTIONS) if name in manifest.files}
    if manifest.captioning:
        captioned = read_scoring_captions(folder, trained_on)
        split = SplitRecord(source=captioned.source, images=len(captioned.images))
        scores = score_captions(paths, captioned.images, image, manifest.labels)
    elif manifest.segmentation:
        ignored, classes = manifest.segmentation.ignore_label, len(manifest.labels)
        masked, masks = read_scoring_masks(folder, ignored, classes, trained_on, manifest.labels)
        split = SplitRecord(source=masked.source, images=len(masked.samples))
        scores = score_masks(paths, masked.samples, masks, image)
    else:
        labelled = read_scoring_split(folder, manifest.labels, trained_on)
        split = SplitRecord(source=labelled.source, images=len(labelled.samples))
        scores = score(paths, labelled.samples, image, bool(manifest.puppet))
    return Evaluation(split=split, metrics=scores.metrics, difference=scores.difference)
