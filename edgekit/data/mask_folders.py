"""Finds a segmentation data set's folders, and pairs each image with its mask."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.data.layouts import data_root, folders_named_as_splits, skip_beside_splits, split_folders, unwrapped
from edgekit.data.listing import Skipped, folders_with_images, has_images, images_in, subfolders
from edgekit.data.summary import with_skipped

_IMAGES, _MASKS = "images", "masks"
_Parts = dict[str, tuple[Path, Path]]


@dataclass(frozen=True)
class MaskFolders:
    """`parts` has each split's folders of images and of masks. Data without splits has one, whose name is empty."""

    root: Path
    parts: _Parts
    skipped: Skipped


def find_mask_folders(given: Path) -> MaskFolders:
    """The splits may be above images/ and masks/, or below them. Data without masks has no parts."""
    skipped = Skipped()
    root = data_root(given, skipped, [_IMAGES, _MASKS])
    above = split_folders(root)
    parts = _splits_above(root, above, skipped) if above else _splits_below(root, skipped)
    if not any(images.is_dir() and masks.is_dir() for images, masks in parts.values()):
        return MaskFolders(root, {}, skipped)
    has_masks = {name: has_images(masks) for name, (_, masks) in parts.items()}
    for name in ("val", "test"):
        if name in parts and not has_masks[name] and any(has_masks.values()):
            images = parts.pop(name)[0]
            skipped.warnings.append(f"{above.get(name, images)} has no masks, so it is not used")
            skipped.discard(images_in(folder := above.get(name, images)))
            skipped.add_folder("unlabelled", folder)
    return MaskFolders(root, parts, skipped)


def pair_up(image_folder: Path, mask_folder: Path, skipped: Skipped) -> dict[Path, Path]:
    """Each image's mask."""
    images, masks = _by_stem(image_folder, skipped), _by_stem(mask_folder, skipped)
    if not images:
        raise EdgekitError(with_skipped(f"no images in {image_folder}", skipped))
    if lonely := [stem for stem in images if stem not in masks]:
        expected = mask_folder / f"{lonely[0]}.png"
        raise EdgekitError(f"{images[lonely[0]]} has no mask, such as {expected}; images without one: {len(lonely)}")
    skipped.add("a mask without an image", (path for stem, path in masks.items() if stem not in images))
    return {path: masks[stem] for stem, path in images.items()}


def _child(folder: Path, name: str) -> Path:
    return next((child for child in subfolders(folder) if child.name.lower() == name), folder / name)


def _images_and_masks(folder: Path, skipped: Skipped) -> tuple[Path, Path]:
    both, reason = (_child(folder, _IMAGES), _child(folder, _MASKS)), "outside images/ and masks/"
    skipped.add_all_but(both, folder, reason, reason)
    return both


def _splits_above(root: Path, folders: dict[str, Path], skipped: Skipped) -> _Parts:
    skip_beside_splits(root, folders.values(), skipped)
    return {
        name: _images_and_masks(unwrapped(folder, skipped, [_IMAGES, _MASKS]), skipped)
        for name, folder in folders.items()
    }


def _splits_below(root: Path, skipped: Skipped) -> _Parts:
    if not (_child(root, _IMAGES).is_dir() and _child(root, _MASKS).is_dir()):
        return {}
    images, masks = _images_and_masks(root, skipped)
    below = folders_named_as_splits(images)
    if not below:
        return {"": (images, masks)}
    of_masks = folders_named_as_splits(masks)
    for folder in folders_with_images(images):
        if folder not in below.values():
            raise EdgekitError(f"{folder} has images, and is no split like the folders beside it; move it into one")
    parts = {name: (folder, of_masks.get(name, masks / folder.name)) for name, folder in below.items()}
    skip_beside_splits(images, below.values(), skipped)
    skip_beside_splits(masks, [folder for _, folder in parts.values()], skipped)
    return parts


def _by_stem(folder: Path, skipped: Skipped) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in images_in(folder, skipped):
        stem = unicodedata.normalize("NFC", str(path.relative_to(folder).with_suffix("")))
        if found.setdefault(stem, path) != path:
            raise EdgekitError(f"{found[stem]} and {path} differ only in their extensions; keep one")
    return found
