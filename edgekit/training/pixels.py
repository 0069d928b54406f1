"""Small images decoded once and varied a batch at a time, since decoding them would take as long as training."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import explained
from edgekit.core.progress import track
from edgekit.data.folders import Sample
from edgekit.data.images import fit_image
from edgekit.data.masks import Masks

# Shares of the side, of the size and of the brightness. Only images with masks are zoomed and lit anew.
MOST_SHIFT, MOST_ZOOM, MOST_LIGHT = 0.07, 0.25, 0.3


@dataclass(frozen=True)
class Pixels:
    """`images` is channel-last, from 0 to 255. `truths` has a label or a mask for each."""

    images: Tensor
    truths: Tensor
    spec: InputSpec

    def plain(self, batch_size: int, count: int | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """`count` images spread evenly over the classes, or all."""
        numbers = torch.linspace(0, len(self.images) - 1, min(count or len(self.images), len(self.images))).round()
        return map(self.at, numbers.long().split(batch_size))

    def at(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        return self._normalised(self.images[numbers]), self.truths[numbers].long()

    def varied(self, numbers: Tensor, flip: bool) -> tuple[Tensor, Tensor]:
        segments, count = self.truths.dim() > 1, len(numbers)
        zooms = 1 + _spread(count) * MOST_ZOOM * segments
        rows, columns = (_places(side, zooms) for side in self.spec.size)
        if flip:
            columns = torch.where(_spread(count) < 0, columns.flip(1), columns)
        where = numbers[:, None, None], rows[:, :, None], columns[:, None, :]
        if not segments:
            return self._normalised(self.images[where]), self.truths[numbers]
        light = 1 + _spread(count)[..., None, None] * MOST_LIGHT
        return self._normalised((self.images[where] * light).clamp_max(255)), self.truths[where].long()

    def _normalised(self, images: Tensor) -> Tensor:
        return ((images / 255 - torch.tensor(self.spec.mean)) / torch.tensor(self.spec.std)).permute(0, 3, 1, 2)


def decode(samples: Sequence[Sample], masks: Masks | None, spec: InputSpec, folder: Path) -> Pixels:
    images = _on_disk((np.asarray(fit_image(path, spec)) for path, _ in track(samples, "decoding images")), folder)
    if masks is None:
        return Pixels(images, torch.tensor([label for _, label in samples]), spec)
    scaled = (Image.fromarray(masks.read(s)).resize(spec.size[::-1], Image.Resampling.NEAREST) for s in samples)
    return Pixels(images, _on_disk((np.asarray(mask, np.int16) for mask in scaled), folder), spec)


def _on_disk(arrays: Iterable[NDArray[Any]], folder: Path) -> Tensor:
    """Stacked in a nameless file, so that memory stays flat."""
    with explained(f"cannot keep the decoded images in {folder}"), tempfile.TemporaryFile(dir=folder) as file:
        for array in arrays:
            file.write(array.tobytes())
        file.flush()
        return torch.from_numpy(np.memmap(file, array.dtype, "r+").reshape(-1, *array.shape))


def _spread(count: int) -> Tensor:
    return torch.rand(count, 1) * 2 - 1


def _places(side: int, zooms: Tensor) -> Tensor:
    """Along one axis, the pixel that each one is taken from, with the edges as mirrors."""
    middle = (side - 1) / 2
    places = ((torch.arange(side) - middle) * zooms + middle + _spread(len(zooms)) * MOST_SHIFT * side).round().long()
    return side - 1 - (side - 1 - places.abs()).abs()
