"""Segmenters, which give a score for each class and pixel."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.manifest import Difference, Segmentation
from edgekit.core.settings import MOST_MASK_CLASSES
from edgekit.data.folders import Sample
from edgekit.data.images import frame_of, load_input, read_image
from edgekit.data.masks import UNLABELLED, Masks, masks_of
from edgekit.tasks.generic.decoder import PictureDecoder
from edgekit.tasks.generic.judges import Example, Judge, Outputs, same_labels
from edgekit.tasks.painting import PictureWriter, painted
from edgekit.tasks.predictions import Prediction, Predictor, RunOptions, ranked
from edgekit.tasks.tallies import Tallies, difference, metric, tally


class Segmenter(PictureDecoder):
    title = "a segmenter"
    usual_resize = {"stretch": True}

    def fits(self) -> bool:
        """One or three channels may as well be a picture, unless there are masks."""
        if not self.is_picture or self.channels >= MOST_MASK_CLASSES:
            return False
        return self.hints.has_masks or self.channels not in (1, 3)

    @property
    def classes(self) -> int:
        return max(2, self.channels)

    def judges(self, photos: Sequence[Path], data: Path) -> list[Judge]:
        agreement = same_labels(self._labels)
        if (found := masks_of(photos, data, self.hints.ignore_label, self.classes)) is None:
            return [agreement]
        masks, samples, names = found
        self.manifest_changes = {"segmentation": Segmentation(ignore_label=masks.ignored), "class_names": names}
        return [_MeanIou(self, masks, {sample.path: sample for sample in samples}), agreement]

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        options.refuse_others(bundle, "output")
        model, writer = LiteModel(options.file), PictureWriter(options.mask_folder, options.photos, "mask")
        names = bundle.manifest.class_names or list(map(str, range(self.classes)))

        def segment(file: str | Path) -> Prediction:
            photo = Path(file)
            labels = self.labels_in_photo(model(load_input(photo, self.spec)[None]), read_image(photo).size)
            seen = labels[labels != UNLABELLED]
            shares = (np.bincount(seen) / seen.size).astype(np.float32)
            return ranked(photo, names, shares, options.top, mask=str(writer.write(painted(labels), photo)))

        return segment

    def labels_in_photo(self, output: Array, photo_size: tuple[int, int]) -> NDArray[Any]:
        """Pixels that a crop cut off are unlabelled."""
        labels, frame = self._labels(output), frame_of(photo_size, self.spec)
        columns, rows = (
            np.floor(((np.arange(length) + 0.5) * scale + offset) * cells / side).astype(int)
            for length, scale, offset, cells, side in zip(
                photo_size, *frame, self.size[::-1], self.spec.size[::-1], strict=True
            )
        )
        padded = np.pad(labels.astype(np.int16), 1, constant_values=UNLABELLED)
        return np.asarray(padded.take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip"))

    def _labels(self, output: Array) -> NDArray[Any]:
        scores = self.channel_last(output)
        if self.channels > 1:
            return np.asarray(scores.argmax(-1))
        is_probability = scores.min() >= 0 and scores.max() <= 1
        return np.asarray(scores[..., 0] > 0.5 * is_probability, int)


class _MeanIou(Judge):
    """Masks are compared at the size at which they are stored."""

    def __init__(self, segmenter: Segmenter, masks: Masks, samples: Mapping[Example, Sample]) -> None:
        self._segmenter, self._masks, self._samples = segmenter, masks, samples
        self._tallies = defaultdict[str, list[Tallies]](list)

    def add(self, example: Example, outputs: Outputs) -> None:
        truth = self._masks.read(self._samples[example])
        for key, (output,) in outputs.items():
            labels = self._segmenter.labels_in_photo(output, (truth.shape[1], truth.shape[0]))
            seen = np.where(labels == UNLABELLED, UNLABELLED, truth)
            self._tallies[key].append(tally(labels, seen, self._segmenter.classes, self._masks.ignored))

    def metrics(self) -> dict[str, dict[str, float]]:
        return {key: {"miou": metric(np.stack(tallies))} for key, tallies in self._tallies.items()}

    def differences(self) -> dict[str, Difference]:
        return {"miou": difference(np.stack(self._tallies["dense"]), np.stack(self._tallies["compressed"]))}
