"""From an image file to a model's input. Training and inference both go through here."""

import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError, explained

RESAMPLING = Image.Resampling.BICUBIC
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
    return ((np.atleast_3d(pixels) - spec.mean) / spec.std).astype(np.float32)


def fit_image(path: Path, spec: InputSpec) -> Image.Image:
    image, (height, width) = read_image(path), spec.size
    return (
        image.resize((width, height), RESAMPLING) if spec.stretch else ImageOps.fit(image, (width, height), RESAMPLING)
    )


def load_input(path: Path, spec: InputSpec) -> NDArray[np.float32]:
    """Channels come last."""
    return normalise(fit_image(path, spec), spec)
