"""Finds a data set's images, and decides which of them train, choose and report."""

import contextlib
import hashlib
import random
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from PIL import Image

from edgekit.data.images import read_image
from edgekit.errors import EdgekitError, explained
from edgekit.progress import track

HELD_OUT_SHARE = 0.1
_NAMES_OF_SPLIT = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}
SPLIT_OF_NAME = {name: split for split, names in _NAMES_OF_SPLIT.items() for name in names}
# The same cut whatever --seed is, so that `eval` finds the images that `compress` reported on.
CUT_SEED = 0
_UNREADABLE_IMAGES_NAMED = 10
_IMAGE_FORMATS = {"JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM"}

Item = TypeVar("Item", bound=Path | tuple[Path, object])
ImagesByClass = dict[str, list[Path]]


class Sample(NamedTuple):
    path: Path
    label: int


@dataclass(frozen=True)
class Split:
    source: str
    samples: list[Sample]


@dataclass(frozen=True)
class Splits:
    """`choose` guides decisions and `report` gives the scores. No image is in two splits."""

    labels: list[str]
    train: Split
    choose: Split
    report: Split

    def by_role(self) -> dict[str, Split]:
        return {"train": self.train, "choose": self.choose, "report": self.report}


def read_splits(root: Path) -> Splits:
    folders = split_folders(root)
    if folders and "train" not in folders:
        raise EdgekitError(f"{root} has no train folder, only {', '.join(sorted(folders))}")
    train = _read_classes(folders.get("train", root))
    labels = sorted(train)
    if len(labels) < 2:
        raise EdgekitError(f"{root} has one class, {labels[0]}, and a classifier needs at least two")

    held_out = [_split(name, _read_classes(folders[name]), labels) for name in ("val", "test") if name in folders]
    while len(held_out) < 2:
        train, cut = _cut(train)
        held_out.insert(0, _split("slice of train", cut, labels))
    if not all(split.samples for split in held_out):
        raise EdgekitError(f"{root} has too few images to hold some out: give each class at least three")
    choose, report = held_out
    return Splits(labels, _split("train", train, labels), choose, report)


def class_names(root: Path) -> list[str]:
    folders = split_folders(root)
    return sorted(_read_classes(folders.get("train") or next(iter(folders.values()), root)))


def fingerprint(splits: Splits, root: Path) -> str:
    """Of which files are in which split, and of their sizes."""
    listing = [
        (role, path.relative_to(root).as_posix(), path.stat().st_size if path.exists() else None)
        for role, split in splits.by_role().items()
        for path, _ in split.samples
    ]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def read_scoring_split(root: Path, labels: Sequence[str], trained_on: str | None = None) -> Split:
    """The split that reports. A folder without splits counts whole, unless its fingerprint is `trained_on`."""
    folders = split_folders(root)
    for name in ("test", "val"):
        if name in folders:
            return _split(name, _read_classes(folders[name]), labels)
    if folders:
        return _split("slice of train", _cut(_read_classes(folders["train"]))[1], labels)
    with contextlib.suppress(EdgekitError):
        if fingerprint(splits := read_splits(root), root) == trained_on:
            return splits.report
    return _split("whole folder", _read_classes(root), labels)


def check_readable(samples: Sequence[Sample]) -> None:
    """Decode every image now, so that a broken one cannot end a run an hour in."""
    problems = []
    for sample in track(samples, "checking images"):
        try:
            read_image(sample.path)
        except EdgekitError as error:
            problems.append(str(error))
    if problems:
        named = "".join(f"\n  {problem}" for problem in problems[:_UNREADABLE_IMAGES_NAMED])
        raise EdgekitError(f"{len(problems)} of {len(samples)} images are unreadable; mend or remove them:{named}")


def is_visible(path: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def subfolders(folder: Path) -> Iterable[Path]:
    return (child for child in sorted(folder.iterdir()) if child.is_dir() and is_visible(Path(child.name)))


def folders_named_as_splits(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise EdgekitError(f"the data folder {root} {'is a file' if root.exists() else 'does not exist'}")
    folders: dict[str, Path] = {}
    for child in subfolders(root):
        split = SPLIT_OF_NAME.get(child.name.lower())
        if split and folders.setdefault(split, child) != child:
            raise EdgekitError(f"{folders[split]} and {child} could both be the {split} split; keep one")
    return folders


def split_folders(root: Path) -> dict[str, Path]:
    folders = folders_named_as_splits(root)
    # Images directly in `train`, beside `bus` and `car`, are pictures of trains.
    has_other_folders = len(list(subfolders(root))) > len(folders)
    are_classes = has_other_folders and not any(any(subfolders(folder)) for folder in folders.values())
    return {} if are_classes else folders


def images_in(folder: Path) -> list[Path]:
    extensions = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _IMAGE_FORMATS}
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in extensions and is_visible(path.relative_to(folder)) and not path.is_dir()
    ]


def _read_classes(folder: Path) -> ImagesByClass:
    classes: ImagesByClass = {}
    for child in subfolders(folder):
        if images := images_in(child):
            with explained(f"the name of the class folder {str(child)!r} is not UTF-8; rename it"):
                child.name.encode()
            # macOS stores accents decomposed, and other systems composed.
            classes.setdefault(unicodedata.normalize("NFC", child.name), []).extend(images)
    if not classes:
        raise EdgekitError(f"no images in {folder}: expected one folder per class, as in {folder / 'cat' / '1.jpg'}")
    return classes


def hold_out(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """Those kept, of which there is at least one, and those held out."""
    shuffled = random.Random(CUT_SEED).sample(items, len(items))
    count = min(max(1, round(len(items) * HELD_OUT_SHARE)), len(items) - 1)
    return sorted(shuffled[count:]), sorted(shuffled[:count])


def _cut(classes: ImagesByClass) -> tuple[ImagesByClass, ImagesByClass]:
    """Hold out the same share of each class."""
    kept, cut = {}, {}
    for name, paths in classes.items():
        kept[name], cut[name] = hold_out(paths)
    return kept, cut


def _split(source: str, classes: ImagesByClass, labels: Sequence[str]) -> Split:
    index = {name: position for position, name in enumerate(labels)}
    if unknown := sorted(classes.keys() - index.keys()):
        raise EdgekitError(f"the data ({source}) has classes that are not among those trained on: {', '.join(unknown)}")
    return Split(source, [Sample(path, index[name]) for name in sorted(classes) for path in classes[name]])
