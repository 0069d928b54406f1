"""Finds a segmentation data set's images and masks, and checks their labels."""

import contextlib
import hashlib
import itertools
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edgekit.bundle.folder import sha256
from edgekit.data.folders import (
    Sample,
    Split,
    Splits,
    fingerprint,
    folders_named_as_splits,
    hold_out,
    images_in,
    split_folders,
    subfolders,
)
from edgekit.data.images import read_image
from edgekit.errors import EdgekitError, explained
from edgekit.options import MOST_MASK_CLASSES
from edgekit.progress import track

UNLABELLED = -1
CLASS_NAMES = "classes.txt"
_IMAGES, _MASKS = "images", "masks"


@dataclass(frozen=True)
class Masks:
    """A sample's label is the number of its mask in `paths`."""

    paths: list[Path]
    ignored: int

    def fingerprint(self) -> str:
        return hashlib.sha256("".join(map(sha256, self.paths)).encode()).hexdigest()

    def read(self, sample: Sample) -> NDArray[np.int32]:
        path = self.paths[sample.label]
        with explained(f"cannot read the mask {path}"), Image.open(path) as stored:
            if stored.format == "JPEG":
                raise ValueError("JPEG blurs labels into one another; save masks as PNG")
            upright = ImageOps.exif_transpose(stored)
            # A palette's numbers are the labels, whatever their colours.
            pixels = np.atleast_3d(np.asarray(upright))[..., : 3 if upright.mode.startswith("RGB") else 1]
            if (pixels != pixels[..., :1]).any():
                raise ValueError("it has colours, and each pixel should be its class's number, in grey or in a palette")
            labels = pixels[..., 0].astype(np.int32)
            if (labels != pixels[..., 0]).any() or ((labels < 0) & (labels != self.ignored)).any():
                raise ValueError("its labels are not whole numbers from 0 up")
        return np.where(labels == self.ignored, UNLABELLED, labels)


def has_masks(root: Path) -> bool:
    return any(images.is_dir() and masks.is_dir() for images, masks in _parts(root).values())


def read_mask_splits(root: Path, ignored: int, classes: int | None) -> tuple[Splits, Masks]:
    """Reads every image and mask, so that a broken one cannot end a run an hour in."""
    masks = Masks([], ignored)
    splits = _splits(root, masks)
    found = {role: _labels_found(split.samples, masks) for role, split in splits.by_role().items()}
    labels = _class_names(root, classes) or list(map(str, range(classes or _count_classes(found["train"], ignored))))
    advice = "mend it, or give that label as --ignore-label, or the number of classes as --classes"
    for first_files in found.values():
        _check_range(first_files, len(labels), ignored, advice)
    if not 2 <= len(labels) <= MOST_MASK_CLASSES:
        raise EdgekitError(
            f"segmenting takes 2 to {MOST_MASK_CLASSES} classes, and the masks in {root} have {len(labels)} besides the"
            f" ignored label {ignored}; number the classes from 0, so that black and white become 0 and 1"
        )
    return Splits(labels, splits.train, splits.choose, splits.report), masks


def read_scoring_masks(root: Path, ignored: int, classes: int, trained_on: str | None) -> tuple[Split, Masks]:
    """The split that reports. A folder without splits counts whole, unless its fingerprint is `trained_on`."""
    masks, parts = Masks([], ignored), _parts(root)
    name = next(name for name in ("test", "val", "train", "") if name in parts)
    split = Split(name or "whole folder", _pair(parts[name], masks))
    with contextlib.suppress(EdgekitError):
        if name in ("train", "") and (fingerprint(splits := _splits(root, masks), root) == trained_on or name):
            split = splits.report
    _check_range(_labels_found(split.samples, masks), classes, ignored, "mend it")
    return split, masks


def _child(folder: Path, name: str) -> Path:
    return next((child for child in subfolders(folder) if child.name.lower() == name), folder / name)


def _parts(root: Path) -> dict[str, tuple[Path, Path]]:
    """Each split's folders of images and of masks. The splits may be above these or below them."""
    if above := split_folders(root):
        return {name: (_child(folder, _IMAGES), _child(folder, _MASKS)) for name, folder in above.items()}
    images, masks = _child(root, _IMAGES), _child(root, _MASKS)
    below = folders_named_as_splits(images) if images.is_dir() and masks.is_dir() else {}
    for folder in subfolders(images) if below else ():
        if folder not in below.values() and images_in(folder):
            raise EdgekitError(f"{folder} has images, and is no split like the folders beside it; move it into one")
    return {name: (folder, _child(masks, folder.name.lower())) for name, folder in below.items()} or {
        "": (images, masks)
    }


def _splits(root: Path, masks: Masks) -> Splits:
    parts = _parts(root)
    if not {"train", ""} & parts.keys():
        raise EdgekitError(f"{root} has no train folder, only {', '.join(sorted(parts))}")
    train = _pair(parts.get("train") or parts[""], masks)
    held_out = [Split(name, _pair(parts[name], masks)) for name in ("val", "test") if name in parts]
    while len(held_out) < 2:
        if len(train) < 3:
            raise EdgekitError(f"{root} has too few images to hold some out")
        train, cut = hold_out(train)
        held_out.insert(0, Split("slice of train", cut))
    return Splits([], Split("train", train), *held_out)


def _pair(folders: tuple[Path, Path], masks: Masks) -> list[Sample]:
    """Adds the masks that it finds to `masks`."""
    images, found = map(_by_stem, folders)
    if not images:
        raise EdgekitError(f"no images in {folders[0]}")
    if lonely := [stem for stem in images if stem not in found]:
        expected = folders[1] / f"{lonely[0]}.png"
        raise EdgekitError(f"{images[lonely[0]]} has no mask, such as {expected}; images without one: {len(lonely)}")
    samples = [Sample(path, number) for number, path in enumerate(images.values(), len(masks.paths))]
    masks.paths.extend(found[stem] for stem in images)
    return samples


def _by_stem(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in images_in(folder):
        stem = unicodedata.normalize("NFC", str(path.relative_to(folder).with_suffix("")))
        if found.setdefault(stem, path) != path:
            raise EdgekitError(f"{found[stem]} and {path} differ only in their extensions; keep one")
    return found


def _labels_found(samples: Sequence[Sample], masks: Masks) -> dict[int, Path]:
    """The first mask that has each label."""
    first_files: dict[int, Path] = {}
    for sample in track(samples, "checking images and masks"):
        image, mask, path = read_image(sample.path), masks.read(sample), masks.paths[sample.label]
        if mask.shape[::-1] != image.size:
            raise EdgekitError(
                f"the mask {path} is {mask.shape[1]}x{mask.shape[0]}, and its image is {image.width}x{image.height}"
            )
        first_files = dict.fromkeys(np.unique(mask[mask != UNLABELLED]).tolist(), path) | first_files
    return first_files


def _count_classes(labels: Iterable[int], ignored: int) -> int:
    """Up to the first gap, beyond which a label is more likely a stray than a class."""
    present = set(labels)
    gap = next(label for label in itertools.count(1) if label not in present and label != ignored)
    return max((label + 1 for label in present if label < gap), default=0)


def _check_range(first_files: Mapping[int, Path], classes: int, ignored: int, advice: str) -> None:
    if (label := max(first_files, default=-1)) >= classes:
        raise EdgekitError(
            f"the mask {first_files[label]} has the label {label}, but the classes are 0 to {max(0, classes - 1)} and"
            f" {ignored} is ignored; {advice}"
        )


def _class_names(root: Path, classes: int | None) -> list[str]:
    if not (path := next((file for file in sorted(root.iterdir()) if file.name.lower() == CLASS_NAMES), None)):
        return []
    with explained(f"cannot read {path} as UTF-8"):
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if classes not in (None, len(names)):
        raise EdgekitError(f"{path} names {len(names)} classes, and --classes is {classes}")
    return names
