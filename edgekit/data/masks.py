"""Finds a segmentation data set's images and masks, and checks their labels."""

import contextlib
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say, track
from edgekit.core.settings import MOST_MASK_CLASSES
from edgekit.data.folders import NOT_SCORED, Sample, Split, Splits, fingerprint, hold_out
from edgekit.data.images import read_image
from edgekit.data.listing import images_in
from edgekit.data.mask_folders import MaskFolders, find_mask_folders, pair_up
from edgekit.data.summary import Column, say_counts, say_skipped, title_of, with_skipped

UNLABELLED = -1
CLASS_NAMES = "classes.txt"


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
            if stored.format in ("JPEG", "MPO", "HEIF"):
                raise ValueError(f"{stored.format} blurs labels into one another; save masks as PNG")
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
    return bool(find_mask_folders(root).parts)


def read_mask_splits(root: Path, ignored: int, classes: int | None) -> tuple[Splits, Masks]:
    """Reads every image and mask, so that a broken one cannot end a run an hour in. Says what it found and skipped."""
    masks, folders = Masks([], ignored), _folders(root)
    splits = _splits(folders, masks)
    found = {role: _labels_found(split.samples, masks) for role, split in splits.by_role().items()}
    labels = _class_names(root, folders, classes) or list(
        map(str, range(classes or _count_classes(found["train"], ignored)))
    )
    advice = "mend it, or give that label as --ignore-label, or the number of classes as --classes"
    for files in found.values():
        _check_range(files, len(labels), ignored, advice)
    if not 2 <= len(labels) <= MOST_MASK_CLASSES:
        raise EdgekitError(
            f"segmenting takes 2 to {MOST_MASK_CLASSES} classes, and the masks in {root} have {len(labels)} besides the"
            f" ignored label {ignored}; number the classes from 0, so that black and white become 0 and 1"
        )
    columns = [_column(title_of(role, split.source), split, found[role]) for role, split in splits.by_role().items()]
    say(f"{root} has {len(masks.paths)} images with masks; this many show each of the {len(labels)} classes")
    say_counts(labels, columns)
    say_skipped(folders.skipped)
    return Splits(labels, splits.train, splits.choose, splits.report), masks


def read_scoring_masks(
    root: Path, ignored: int, classes: int, trained_on: str | None, names: Sequence[str] = ()
) -> tuple[Split, Masks]:
    """The split that reports. A folder without splits counts whole, unless its fingerprint is `trained_on`."""
    masks, folders = Masks([], ignored), _folders(root)
    name = next(name for name in ("test", "val", "train", "") if name in folders.parts)
    split = Split(name or "whole folder", _samples(folders, name, masks))
    with contextlib.suppress(EdgekitError):
        if name in ("train", "") and (fingerprint(splits := _splits(folders, masks), root) == trained_on or name):
            split = splits.report
    found = _labels_found(split.samples, masks)
    _check_range(found, classes, ignored, "mend it")
    scored = {path for path, _ in split.samples} | {masks.paths[number] for _, number in split.samples}
    for folder in itertools.chain.from_iterable(folders.parts.values()):
        folders.skipped.add(
            NOT_SCORED, set(images_in(folder, folders.skipped)) - scored - folders.skipped.paths(), root
        )
    _class_names_file(root, folders)
    say(f"scoring on {len(split.samples)} images of {root}; this many show each class")
    say_counts(names or list(map(str, range(classes))), [_column(split.source, split, found)])
    say_skipped(folders.skipped)
    return split, masks


def masks_of(
    photos: Sequence[Path], root: Path, ignored: int, classes: int
) -> tuple[Masks, list[Sample], list[str]] | None:
    """Those of these photos, checked, and the classes' names. None unless all of them have one."""
    masks, folders, wanted = Masks([], ignored), find_mask_folders(root), set(photos)
    parts = [name for name, (images, _) in folders.parts.items() if any(of.is_relative_to(images) for of in photos)]
    samples = [sample for name in parts for sample in _samples(folders, name, masks) if sample.path in wanted]
    if len(samples) < len(photos):
        return None
    found = _labels_found(samples, masks)
    _check_range(found, classes, ignored, "mend it, or give that label as --ignore-label")
    if classes == 2 and 1 not in found and any((masks.read(sample) == UNLABELLED).any() for sample in samples):
        raise EdgekitError(
            f"the test masks in {root} have only the label 0 besides the ignored label {ignored}; number the classes"
            " from 0, so that black and white become 0 and 1"
        )
    names = _class_names(root, folders, None)
    return masks, samples, names[:classes] if len(names) >= classes else []


def _folders(root: Path) -> MaskFolders:
    if not (folders := find_mask_folders(root)).parts:
        raise EdgekitError(f"{root} has no images/ with masks/ beside it, either directly or in train, val or test")
    return folders


def _splits(folders: MaskFolders, masks: Masks) -> Splits:
    parts, root = folders.parts, folders.root
    if not {"train", ""} & parts.keys():
        problem = f"{root} has no train folder with images and masks, only {', '.join(sorted(parts))}"
        raise EdgekitError(with_skipped(problem, folders.skipped))
    train = _samples(folders, "train" if "train" in parts else "", masks)
    held_out = [Split(name, _samples(folders, name, masks)) for name in ("val", "test") if name in parts]
    while len(held_out) < 2:
        if len(train) < 3:
            raise EdgekitError(f"{root} has too few images to hold some out")
        train, cut = hold_out(train)
        held_out.insert(0, Split("slice of train", cut))
    return Splits([], Split("train", train), *held_out)


def _samples(folders: MaskFolders, split: str, masks: Masks) -> list[Sample]:
    """Adds their masks to `masks`."""
    pairs = pair_up(*folders.parts[split], folders.skipped)
    samples = [Sample(path, number) for number, path in enumerate(pairs, len(masks.paths))]
    masks.paths.extend(pairs.values())
    return samples


def _labels_found(samples: Sequence[Sample], masks: Masks) -> dict[int, list[Path]]:
    """The masks that have each label."""
    files: dict[int, list[Path]] = {}
    for sample in track(samples, "checking images and masks"):
        image, mask, path = read_image(sample.path), masks.read(sample), masks.paths[sample.label]
        if mask.shape[::-1] != image.size:
            raise EdgekitError(
                f"the mask {path} is {mask.shape[1]}x{mask.shape[0]}, and its image is {image.width}x{image.height}"
            )
        for label in np.unique(mask[mask != UNLABELLED]).tolist():
            files.setdefault(label, []).append(path)
    return files


def _column(title: str, split: Split, files: Mapping[int, Sequence[Path]]) -> Column:
    return Column(title, Counter({label: len(paths) for label, paths in files.items()}), len(split.samples))


def _count_classes(labels: Iterable[int], ignored: int) -> int:
    """Up to the first gap, beyond which a label is more likely a stray than a class."""
    present = set(labels)
    gap = next(label for label in itertools.count(1) if label not in present and label != ignored)
    return max((label + 1 for label in present if label < gap), default=0)


def _check_range(files: Mapping[int, Sequence[Path]], classes: int, ignored: int, advice: str) -> None:
    if (label := max(files, default=-1)) >= classes:
        raise EdgekitError(
            f"the mask {files[label][0]} has the label {label}, but the classes are 0 to {max(0, classes - 1)} and"
            f" {ignored} is ignored; {advice}"
        )


def _class_names_file(root: Path, folders: MaskFolders) -> Path | None:
    files = (file for folder in (folders.root, root) for file in sorted(folder.iterdir()))
    if path := next((file for file in files if file.name.lower() == CLASS_NAMES), None):
        folders.skipped.discard([path])
    return path


def _class_names(root: Path, folders: MaskFolders, classes: int | None) -> list[str]:
    if not (path := _class_names_file(root, folders)):
        return []
    with explained(f"cannot read {path} as UTF-8"):
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if classes not in (None, len(names)):
        raise EdgekitError(f"{path} names {len(names)} classes, and --classes is {classes}")
    return names
