"""COCO's mean average precision."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgekit.bundle.litert import Array
from edgekit.core.quiet import quiet
from edgekit.data.images import read_image
from edgekit.tasks.detection.layouts import Boxes
from edgekit.tasks.generic.judges import Example, Judge, Outputs

# A box counts as found from this score on.
SURE_SCORE = 0.3


class Precision(Judge):
    """Against the `truth` where there is one, and against the boxes that the dense model is sure of."""

    def __init__(
        self, detect: Callable[[Sequence[Array], tuple[int, int]], Boxes], truth: Mapping[Path, Boxes]
    ) -> None:
        self._detect, self._truth = detect, truth
        self._found = defaultdict[str, dict[Path, Boxes]](dict)

    def add(self, example: Example, outputs: Outputs) -> None:
        assert isinstance(example, Path)
        size = read_image(example).size
        for key, of_file in outputs.items():
            self._found[key][example] = self._detect(of_file, size)

    def metrics(self) -> dict[str, dict[str, float]]:
        # The score's column tells a crowd in the truth.
        sure = {photo: of[of[:, 4] >= SURE_SCORE] * [1, 1, 1, 1, 0, 1] for photo, of in self._found["dense"].items()}
        metrics = defaultdict[str, dict[str, float]](dict)
        for key, found in self._found.items():
            if any(map(len, self._truth.values())):
                metrics[key]["map"], metrics[key]["map50"] = mean_average_precision(self._truth, found)
            if key != "dense" and any(map(len, sure.values())):
                metrics[key]["agreement"] = mean_average_precision(sure, found)[1]
        return metrics


def mean_average_precision(truth: Mapping[Path, Boxes], found: Mapping[Path, Boxes]) -> tuple[float, float]:
    """Over overlaps from 0.5 to 0.95, and at 0.5."""
    # The light install, which only draws boxes, lacks it.
    from pycocotools.cocoeval import COCOeval  # noqa: PLC0415

    classes = sorted({int(label) for boxes in truth.values() for label in boxes[:, 5]})
    with quiet():
        sides = (
            _as_coco(list(truth.values()), classes, "iscrowd"),
            _as_coco([*map(found.__getitem__, truth)], classes, "score"),
        )
        evaluation = COCOeval(*sides, "bbox")
        # Small, medium and large boxes apart would take four times as long.
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    # By overlap, recall and class. A class that has only crowds gets -1.
    precision = evaluation.eval["precision"][..., 0, -1]
    precision = precision[..., precision[0, 0] >= 0]
    return (float(precision.mean()), float(precision[0].mean())) if precision.size else (0, 0)


def _as_coco(by_photo: Sequence[Boxes], classes: Sequence[int], fifth: str) -> Any:
    from pycocotools.coco import COCO  # noqa: PLC0415

    rows = [(photo, *box) for photo, boxes in enumerate(by_photo) for box in boxes.tolist()]
    annotations = [
        {
            # pycocotools takes an id of 0 for no match.
            "id": number,
            "image_id": photo,
            "category_id": int(label),
            "bbox": [left, top, right - left, bottom - top],
            "area": max(0, (right - left) * (bottom - top)),
            fifth: value,
        }
        for number, (photo, left, top, right, bottom, value, label) in enumerate(rows, 1)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(by_photo))],
        "categories": [{"id": label} for label in classes],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
