"""Upscalers. Any photo is its own truth, once it has been scaled down for the input."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array, LiteModel
from edgekit.data.images import RESAMPLING, fit_image, load_input, normalise, to_picture
from edgekit.tasks.generic.decoder import PictureDecoder
from edgekit.tasks.generic.judges import Judge, Means, Outputs, decibels
from edgekit.tasks.painting import PictureWriter
from edgekit.tasks.predictions import Prediction, Predictor, RunOptions


class Upscaler(PictureDecoder):
    title = "an upscaler"

    def fits(self) -> bool:
        if not self.is_picture or self.channels != self.spec.channels:
            return False
        factor = self.size[0] // self.spec.size[0]
        return factor > 1 and self.size == tuple(factor * side for side in self.spec.size)

    def judges(self, photos: Sequence[Path], data: Path) -> list[Judge]:
        truth_of = lru_cache(1)(self._truth)

        def psnr(photo: Path, outputs: Outputs, key: str) -> float:
            found = self._picture(outputs[key][0])
            error = np.asarray(found, float) - np.asarray(truth_of(photo).convert(found.mode))
            return decibels(255**2, np.square(error).mean())

        return [Means("psnr", psnr)]

    def input_for(self, photo: Path) -> Array:
        return normalise(self._truth(photo).resize(self.spec.size[::-1], RESAMPLING), self.spec)[None]

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        options.refuse_others(bundle, "output")
        model, writer = LiteModel(options.file), PictureWriter(options.picture_folder, options.photos, "upscaled")

        def upscale(file: str | Path) -> Prediction:
            path = writer.write(self._picture(model(load_input(Path(file), self.spec)[None])), Path(file))
            return Prediction(file=str(file), label="", probability=0, top=[], picture=str(path))

        return upscale

    def _truth(self, photo: Path) -> Image.Image:
        return fit_image(photo, self.spec.model_copy(update={"size": self.size}))

    def _picture(self, output: Array) -> Image.Image:
        return to_picture(self.channel_last(output), self.spec)
