"""From an image file to a model's input. Training and inference both go through here."""

import os
import random
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError, explained

RESAMPLING = Image.Resampling.BICUBIC
# What the YOLO family is trained with.
LETTERBOX_GREY = (114, 114, 114)
# Pillow itself stops at 179.
LARGEST_IMAGE_MEGAPIXELS = 175

# libheif turns a photo upright itself, and the plugin then clears the EXIF tag that would turn it again.
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _suffixes(*formats: str) -> frozenset[str]:
    return frozenset(suffix for suffix, kind in Image.registered_extensions().items() if kind in formats)


COMMON_SUFFIXES = _suffixes("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
# Pillow's other formats are icons, drawings and videos, or share their suffixes with files that are not pictures.
IMAGE_SUFFIXES = COMMON_SUFFIXES | _suffixes("HEIF", "JPEG2000", "MPO", "DIB", "TGA", "QOI", "PCX", "PSD", "DDS", "SUN")


def read_image(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    if not os.path.isfile(path):
        raise EdgekitError(f"{path} is not a file")
    with explained(f"cannot read the image {path}"), _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16") or (image.mode, stored.format) == ("I", "PPM"):
            # Pillow's own conversion clips at 255 and does not scale.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no fixed range; save it with 8 or 16 bits")
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


def _opened(path: Path) -> Image.Image:
    too_large = ValueError(f"it has more than {LARGEST_IMAGE_MEGAPIXELS} megapixels")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
    except Image.DecompressionBombError:
        raise too_large from None
    if image.width * image.height > LARGEST_IMAGE_MEGAPIXELS * 10**6:
        image.close()
        raise too_large
    return image


def normalise(image: Image.Image, spec: InputSpec) -> NDArray[np.float32]:
    pixels = np.asarray(image.convert("L") if spec.channels == 1 else image, dtype=np.float32) / 255
    values = (np.atleast_3d(pixels) - spec.mean) / spec.std
    return np.ascontiguousarray(values[..., ::-1] if spec.bgr else values, np.float32)


def to_picture(values: NDArray[np.float32], spec: InputSpec) -> Image.Image:
    """Undoes `normalise`."""
    pixels = ((values[..., ::-1] if spec.bgr else values) * spec.std + spec.mean) * 255
    stored = np.nan_to_num(pixels).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(stored[..., 0] if spec.channels == 1 else stored)


class Frame(NamedTuple):
    """Where a photo lies in the model's input: a point goes to `point * scale + offset`. Both are x and y."""

    scale: NDArray[np.float64]
    offset: NDArray[np.float64]


def frame_of(photo_size: tuple[int, int], spec: InputSpec) -> Frame:
    """`photo_size` is width and height, as Pillow has it."""
    photo, room = np.array(photo_size), np.array(spec.size[::-1])
    if spec.stretch:
        return Frame(room / photo, np.zeros(2))
    if spec.letterbox:
        return Frame(np.maximum(1, (photo * min(room / photo)).round()) / photo, np.zeros(2))
    scale = np.full(2, max(room / photo))
    return Frame(scale, (room - photo * scale) / 2)


def fitted(image: Image.Image, spec: InputSpec) -> Image.Image:
    size, frame = spec.size[::-1], frame_of(image.size, spec)
    if not spec.letterbox or spec.stretch:
        return _resized(image, size, *np.maximum(0, -frame.offset / frame.scale))
    width, height = map(round, frame.scale * image.size)
    padded = Image.new("RGB", size, LETTERBOX_GREY)
    padded.paste(_resized(image, (width, height)))
    return padded


def _resized(image: Image.Image, size: tuple[int, int], margin_x: float = 0, margin_y: float = 0) -> Image.Image:
    """The width first, as in an app. Pillow rounds between the axes, and from version 13 picks their order."""
    narrowed = image.resize((size[0], image.height), RESAMPLING, (margin_x, 0, image.width - margin_x, image.height))
    return narrowed.resize(size, RESAMPLING, (0, margin_y, size[0], image.height - margin_y))


def fit_image(path: Path, spec: InputSpec) -> Image.Image:
    return fitted(read_image(path), spec)


def load_input(path: Path, spec: InputSpec) -> NDArray[np.float32]:
    """Channels come last."""
    return normalise(fit_image(path, spec), spec)


def drawn_inputs(paths: Sequence[Path], spec: InputSpec, count: int, seed: int) -> list[NDArray[np.float32]]:
    """Up to so many of the images, each as a batch of one."""
    return [load_input(path, spec)[None] for path in random.Random(seed).sample(paths, min(count, len(paths)))]
