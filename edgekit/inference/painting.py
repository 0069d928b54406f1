"""Masks as pictures."""

import colorsys
import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.errors import explained

# Steps of this share of a turn keep the hues of neighbouring labels far apart.
_GOLDEN_TURN = 0.618034


def colour_of(label: int) -> tuple[int, ...]:
    shade = colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, 0.85 - 0.3 * (label // 3 % 2), 0.95 - 0.2 * (label % 3))
    return tuple(round(255 * part) for part in shade)


def mask_path(image: Path, folder: Path, taken: Collection[Path]) -> Path:
    """One that is not among `taken`, which are resolved."""
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (folder / f"{image.stem}{ending}.mask.png" for ending in endings)
    return next(path for path in paths if path.resolve() not in taken)


def write_mask(labels: NDArray[Any], path: Path) -> None:
    """With a palette, so that it shows colours and still holds the labels."""
    picture = Image.fromarray(labels.astype(np.uint8))
    picture.putpalette([part for label in range(256) for part in colour_of(label)])
    with explained(f"cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
