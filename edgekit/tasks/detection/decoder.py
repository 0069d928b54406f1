"""A detector's boxes in a photo."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array, LiteModel
from edgekit.core.errors import explained
from edgekit.core.progress import say
from edgekit.data.images import fitted, frame_of, normalise, read_image
from edgekit.tasks.detection.labels import find_truth
from edgekit.tasks.detection.layouts import Boxes, Layout, find_layout, without_overlaps
from edgekit.tasks.detection.scoring import SURE_SCORE, Precision
from edgekit.tasks.generic.decoder import Decoder
from edgekit.tasks.generic.judges import Judge
from edgekit.tasks.painting import PictureWriter, colour_of
from edgekit.tasks.predictions import Box, Guess, Prediction, Predictor, RunOptions

# COCO counts a hundred boxes in a photo.
LEAST_SCORE, MOST_OVERLAP, MOST_BOXES = 0.001, 0.65, 100


class Detector(Decoder):
    title = "a detector"
    usual_resize = {"letterbox": True}

    def fits(self) -> bool:
        return bool(self.hints.decode or self.layout)

    def judges(self, photos: Sequence[Path], data: Path) -> list[Judge]:
        truth = find_truth(photos, data, self.layout.classes if self.layout else None)
        if truth:
            say(f"the true boxes of {len(truth.boxes)} of the {len(photos)} held-out photos are in {truth.source}")
            self.manifest_changes = {"class_names": truth.names}
        return [Precision(self.detect, truth.boxes if truth else {})]

    def detect(self, outputs: Sequence[Array], photo_size: tuple[int, int]) -> Boxes:
        """In the photo's pixels, the surest first."""
        boxes = self.layout.decode(outputs[0]) if self.layout else self._users_boxes(outputs)
        boxes = boxes[np.isfinite(boxes).all(1) & (boxes[:, 4] >= LEAST_SCORE)]
        boxes = without_overlaps(boxes, np.inf if self.layout and self.layout.finished else MOST_OVERLAP, MOST_BOXES)
        scale, offset = (np.tile(of, 2) for of in frame_of(photo_size, self.spec))
        boxes[:, :4] = ((boxes[:, :4] - offset) / scale).clip(0, photo_size * 2)
        return boxes

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        options.refuse_others(bundle, "output")
        model, writer = LiteModel(options.file), PictureWriter(options.picture_folder, options.photos, "boxes")
        names = dict(enumerate(bundle.manifest.class_names))

        def find(file: str | Path) -> Prediction:
            photo = read_image(Path(file))
            rows = self.detect(model.each_output(normalise(fitted(photo, self.spec), self.spec)[None]), photo.size)
            rows = rows[rows[:, 4] >= SURE_SCORE]
            boxes = [
                Box(label=names.get(int(label), str(int(label))), probability=score, corners=corners)
                for *corners, score, label in rows.tolist()
            ]
            _draw(photo, boxes, rows[:, 5].astype(int).tolist())
            top = [Guess(label=box.label, probability=box.probability) for box in boxes[: options.top]]
            best, picture = next(iter(top), Guess(label="", probability=0)), writer.write(photo, Path(file))
            return Prediction(file=str(file), top=top, boxes=boxes, picture=str(picture), **best.model_dump())

        return find

    @cached_property
    def layout(self) -> Layout | None:
        return None if self.hints.decode or len(self.shapes) != 1 else find_layout(self.shapes[0], self.spec.size)

    def _users_boxes(self, outputs: Sequence[Array]) -> Boxes:
        assert self.hints.decode
        with explained("the decode function fails"):
            boxes = np.asarray(self.hints.decode([output.copy() for output in outputs]), np.float64)
            if boxes.size and boxes.shape[1:] != (6,):
                raise ValueError(f"it gives the shape {boxes.shape}, and should give a row of six for each box")
        return boxes.reshape(-1, 6)


def _draw(photo: Image.Image, boxes: Sequence[Box], classes: Sequence[int]) -> None:
    pen, width = ImageDraw.Draw(photo), max(1, round(max(photo.size) / 300))
    font = ImageFont.load_default(10 * width)
    for box, label in reversed(list(zip(boxes, classes, strict=True))):
        (left, right), (top, bottom) = sorted(box.corners[::2]), sorted(box.corners[1::2])
        text, place = f"{box.label} {box.probability:.0%}", (left + width, top + width)
        pen.rectangle((left, top, right, bottom), outline=colour_of(label), width=width)
        pen.rectangle(pen.textbbox(place, text, font), fill=colour_of(label))
        pen.text(place, text, "black", font)
