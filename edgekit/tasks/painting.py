"""The pictures that `run` writes."""

import colorsys
import hashlib
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from edgekit.core.errors import EdgekitError, explained

# Steps of this share of a turn keep the hues of neighbouring labels far apart.
_GOLDEN_TURN = 0.618034
_CHECKSUM_KEY = "edgekit-sha256"


def colour_of(label: int) -> tuple[int, ...]:
    shade = colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, 0.85 - 0.3 * (label // 3 % 2), 0.95 - 0.2 * (label % 3))
    return tuple(round(255 * part) for part in shade)


def painted(labels: NDArray[Any]) -> Image.Image:
    """With a palette, so that it shows colours and still holds the labels."""
    picture = Image.fromarray(labels.astype(np.uint8))
    picture.putpalette([part for label in range(256) for part in colour_of(label)])
    return picture


class PictureWriter:
    """Writes PHOTO.KIND.png. Of the files in the folder, it replaces only an earlier run's that nobody has edited."""

    def __init__(self, folder: Path, photos: Iterable[Path], kind: str) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise EdgekitError(f"cannot write pictures in {folder}: it is not a folder")
        self._folder, self._kind = folder, kind
        self._kept = {_identity(photo) for photo in photos if os.path.exists(photo)}

    def write(self, picture: Image.Image, photo: Path) -> Path:
        notes = PngInfo()
        notes.add_text(_CHECKSUM_KEY, checksum := _checksum(picture))
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (self._folder / f"{photo.stem}{ending}.{self._kind}.png" for ending in endings)
        with explained(f"cannot write the picture for {photo} in {self._folder}"):
            self._folder.mkdir(parents=True, exist_ok=True)
            path = next(path for path in paths if not os.path.lexists(path) or self._may_replace(path, checksum))
            # Not written over, as it may have other names.
            path.unlink(missing_ok=True)
            try:
                picture.save(path, pnginfo=notes)
            except BaseException:
                path.unlink(missing_ok=True)
                raise
            self._kept.add(_identity(path))
        return path

    def _may_replace(self, path: Path, new_checksum: str) -> bool:
        if path.is_symlink() or not path.is_file() or _identity(path) in self._kept:
            return False
        try:
            with explained(f"cannot read {path}"), Image.open(path, formats=["PNG"]) as stored:
                return _checksum(stored) in (stored.info.get(_CHECKSUM_KEY), new_checksum)
        except EdgekitError:
            return False


def _checksum(picture: Image.Image) -> str:
    return hashlib.sha256(picture.tobytes() + bytes(picture.getpalette() or ())).hexdigest()


def _identity(path: Path) -> tuple[int, int]:
    """The same under any name, also where the file system ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
