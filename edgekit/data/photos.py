"""Finds photos that need no labels, and decides which of them train and which report."""

import contextlib
import random
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.data.folders import CUT_SEED, NOT_SCORED, Sample, Split, Splits, fingerprint, hold_out
from edgekit.data.layouts import data_root, folders_named_as_splits, skip_beside_splits, split_folders
from edgekit.data.listing import Skipped, folders_with_images, images_in, list_folder
from edgekit.data.summary import say_skipped, with_skipped

IMAGES = "images"


def has_no_class_folders(given: Path) -> bool:
    """Loose photos beside folders of them are strays among classes."""
    root = data_root(given, Skipped())
    folder = split_folders(root).get("train", root)
    # Beside other folders of photos, images/ may be a class.
    if len(folders_with_images(folder)) == 1:
        folder = _photo_folder(folder)
    return bool(list_folder(folder).images) and not folders_with_images(folder)


def read_photo_splits(root: Path) -> Splits:
    """Says what it found, and what it skipped. No split is for making choices."""
    found, skipped = _find(root)
    splits = _with_roles(found, root)
    say(f"{root} has {len(splits.train.samples)} photos to train on, and {len(splits.report.samples)} to test on")
    _say_unused(found, [*splits.train.samples, *splits.report.samples], "in a split that is not needed", skipped, root)
    return splits


def read_scoring_photos(root: Path, trained_on: str | None) -> Split:
    """The split that reports. A folder without splits counts whole, unless its fingerprint is `trained_on`."""
    found, skipped = _find(root)
    name = _held_out(found, root) or next(name for name in ("train", "") if name in found)
    split = _split(name or "whole folder", found[name])
    with contextlib.suppress(EdgekitError):
        if name in ("train", "") and (fingerprint(splits := _with_roles(found, root), root) == trained_on or name):
            split = splits.report
    say(f"scoring on {len(split.samples)} photos of {root}")
    _say_unused(found, split.samples, NOT_SCORED, skipped, root)
    return split


def calibration_photos(root: Path, most: int) -> list[Path]:
    """From the split that trains, and at most half of a folder that has no other."""
    found = _find(root)[0]
    photos = found.get("train") or found[""]
    count = min(most, len(photos) if len(found) > 1 else -(-len(photos) // 2))
    return random.Random(CUT_SEED).sample(photos, count)


def _find(given: Path) -> tuple[dict[str, list[Path]], Skipped]:
    """By split. A folder without splits has one, whose name is empty."""
    skipped = Skipped()
    root = _entered(data_root(given, skipped, [IMAGES]), skipped)
    folders = folders_named_as_splits(root)
    if len(folders) == 1:
        # A lone `train` may hold pictures of trains.
        folders = split_folders(root)
    if "train" in folders:
        skip_beside_splits(root, folders.values(), skipped)
    parts = {name: [of] for name, of in folders.items()} if "train" in folders else {"": [root]}
    if "" in parts and folders and {*folders.values()} == {*folders_with_images(root)}:
        # Held-out splits alone count as one folder, but each may have masks beside its images/.
        skip_beside_splits(root, folders.values(), skipped)
        parts = {"": sorted(folders.values())}
    listed = {
        name: [path for of in parts[name] for path in images_in(_entered(of, skipped), skipped)] for name in parts
    }
    found = {name: photos for name, photos in listed.items() if photos}
    if not found.keys() & {"train", ""}:
        raise EdgekitError(with_skipped(f"no images in {folders.get('train', root)}", skipped))
    return found, skipped


def _entered(folder: Path, skipped: Skipped) -> Path:
    if (inner := _photo_folder(folder)) != folder:
        for other in set(folders_with_images(folder)) - {inner}:
            if other.name.lower() != "masks":
                skipped.add_folder("beside images/", other)
        skipped.add("beside images/", list_folder(folder).images, folder)
    return inner


def _photo_folder(folder: Path) -> Path:
    """Beside images/, pictures are masks or other labels."""
    images = next((child for child in folders_with_images(folder) if child.name.lower() == IMAGES), None)
    return images or folder


def _held_out(found: dict[str, list[Path]], root: Path) -> str | None:
    """The split that reports. Public data sets keep the labels of theirs for `test` to themselves."""
    names = [name for name in ("test", "val") if name in found]
    return max(names, key=lambda name: _seems_labelled(found[name][0], root), default=None)


def _seems_labelled(photo: Path, root: Path) -> bool:
    twins = [beside_images(photo, name) for name in ("labels", "masks")]
    coco_files = (path for folder in (root, root / "annotations") for path in folder.glob("*.json"))
    return (
        any(twin and twin.parent.is_dir() for twin in twins)
        or photo.with_suffix(".txt").exists()
        or any(photo.parent.glob("*.json"))
        or any(photo.parent.name in path.stem and not path.stem.startswith("image_info") for path in coco_files)
    )


def _with_roles(found: dict[str, list[Path]], root: Path) -> Splits:
    train = found.get("train") or found[""]
    if name := _held_out(found, root):
        report = _split(name, found[name])
    else:
        train, cut = hold_out(train)
        report = _split("slice of train", cut)
    if not report.samples or len(train) < 2:
        raise EdgekitError(f"{root} has too few photos to hold some out: give it at least three, and better hundreds")
    return Splits([], _split("train", train), Split("none", []), report)


def _split(source: str, photos: list[Path]) -> Split:
    return Split(source, [Sample(path, 0) for path in photos])


def _say_unused(found: dict[str, list[Path]], used: list[Sample], reason: str, skipped: Skipped, root: Path) -> None:
    paths = {path for path, _ in used}
    skipped.add(reason, (path for photos in found.values() for path in photos if path not in paths), root)
    say_skipped(skipped)


def beside_images(photo: Path, name: str) -> Path | None:
    """The photo's place in the folder of this name beside images/."""
    images = next((parent for parent in photo.parents if parent.name.lower() == IMAGES), None)
    if images is None:
        return None
    twin = next((folder for folder in list_folder(images.parent).folders if folder.name.lower() == name), None)
    return twin and twin / photo.relative_to(images)
