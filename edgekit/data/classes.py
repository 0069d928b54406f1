"""Finds the class folders of each split, and their images."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from edgekit.core.errors import EdgekitError, explained
from edgekit.data.layouts import (
    SPLIT_OF_NAME,
    data_root,
    is_named_as_held_out,
    loose_name,
    no_train_folder,
    skip_beside_splits,
    split_folders,
    unwrapped,
    words_in,
)
from edgekit.data.listing import Skipped, folders_with_images, has_images, images_in, is_visible, list_folder
from edgekit.data.summary import in_short, with_skipped

ImagesByClass = dict[str, list[Path]]
# For each split, the folders to read, each with the folder that names its class.
_Sources = dict[str, dict[Path, Path]]

_MASK_WORDS = {"masks", "mask", "labels", "annotations", "gt"}
_WRAPPER_WORDS = {"images", "imgs", "photos", "data", "dataset"}
_PART_WORDS = {"images", "image", "imgs", *_MASK_WORDS, *SPLIT_OF_NAME}


@dataclass(frozen=True)
class ClassFolders:
    """Every split has images. A folder without splits has one, whose name is empty."""

    root: Path
    splits: dict[str, ImagesByClass]
    skipped: Skipped


def find_classes(given: Path, labels: Collection[str] = (), for_training: bool = False) -> ClassFolders:
    """`labels` are those of a model that is to be scored."""
    skipped = Skipped()
    root = data_root(given, skipped, labels)
    folders = split_folders(root)
    if for_training and folders and "train" not in folders:
        raise no_train_folder(root, folders)
    sources = _splits_above(root, folders, labels, skipped) if folders else _splits_below(root, skipped)
    _warn_of_aliases([folder for found in sources.values() for folder in found], skipped)
    taken = {folder.resolve() for found in sources.values() for folder in found}
    splits = {name: classes for name, found in sources.items() if (classes := _read(found, skipped, taken))}
    if not splits or (for_training and not {"train", ""} & splits.keys()):
        raise _no_classes(folders.get("train") or next(iter(folders.values()), root), skipped)
    if for_training:
        _check_are_classes(root, sources.get("train") or sources[""], skipped)
    return ClassFolders(root, splits, skipped)


def _splits_above(root: Path, folders: Mapping[str, Path], labels: Collection[str], skipped: Skipped) -> _Sources:
    skip_beside_splits(root, folders.values(), skipped)
    sources: _Sources = {}
    known = set(labels)
    for name, outer in sorted(folders.items(), key=lambda item: item[0] != "train"):
        folder = unwrapped(outer, skipped, known)
        filled = folders_with_images(folder)
        # Kaggle's test images lie loose, or in one folder such as `unknown`.
        is_one_stranger = len(filled) == 1 and known and loose_name(filled[0].name) not in map(loose_name, known)
        if name != "train" and (not filled or is_one_stranger):
            skipped.warnings.append(f"{outer} has no images in folders named after the classes, so it is not used")
            skipped.add_folder("unlabelled", folder)
        else:
            sources[name] = _class_folders(folder, skipped)
            known |= {child.name for child in filled}
    return sources


def _splits_below(root: Path, skipped: Skipped) -> _Sources:
    """As in cat/train and cat/test. Unless every class is divided so, there are no splits."""
    classes, divided = _class_folders(root, skipped), {}
    for folder in folders_with_images(root):
        divided[folder] = split_folders(folder)
        if "train" not in divided[folder]:
            if any((other / name).is_dir() for other in classes for name in ("train", "Train")):
                skipped.warnings.append(
                    f"{folder} has no train folder, as another class has, so the splits in classes are not used"
                )
            return {"": classes}
    # A rare class may have nothing to hold out.
    if all(len(parts) < 2 for parts in divided.values()):
        return {"": classes}
    sources: _Sources = {}
    for folder in classes:
        # A class without images is still read, to be warned of.
        parts = divided.get(folder, {"train": folder})
        skip_beside_splits(folder, parts.values(), skipped)
        for name, part in parts.items():
            sources.setdefault(name, {})[part] = folder
    return sources


def _class_folders(folder: Path, skipped: Skipped) -> dict[Path, Path]:
    images, folders = list_folder(folder, skipped)
    skipped.add("in no class folder", images, folder)
    return {child: child for child in folders}


def _read(sources: Mapping[Path, Path], skipped: Skipped, taken: Collection[Path]) -> ImagesByClass:
    classes: ImagesByClass = {}
    entered, empty = set(taken), []
    for folder, named in sources.items():
        if images := images_in(folder, skipped, entered):
            with explained(f"the name of the class folder {named} is not UTF-8; rename it"):
                named.name.encode()
            # macOS stores accents decomposed, and other systems composed.
            classes.setdefault(unicodedata.normalize("NFC", named.name), []).extend(images)
        else:
            empty.append(str(folder))
    if empty:
        skipped.warnings.append(f"folders without images are left out: {in_short(empty)}")
    return classes


def _warn_of_aliases(folders: Iterable[Path], skipped: Skipped) -> None:
    first: dict[Path, Path] = {}
    aliases = [(twin, folder) for folder in folders if (twin := first.setdefault(folder.resolve(), folder)) != folder]
    if aliases:
        pairs = in_short([f"{twin} and {folder}" for twin, folder in aliases])
        skipped.warnings.append(f"links give the same images to two classes or splits: {pairs}")


def _no_classes(folder: Path, skipped: Skipped) -> EdgekitError:
    example = f"expected one folder per class, as in {folder / 'cat' / '1.jpg'}"
    if loose := len(list_folder(folder).images):
        return EdgekitError(f"no class folders in {folder}, only {loose} loose images: {example}")
    return EdgekitError(with_skipped(f"no images in {folder}: {example}", skipped))


def _subfolder_names(folder: Path) -> set[str]:
    return {name for name in next(os.walk(folder))[1] if is_visible(name)}


def _check_are_classes(root: Path, sources: Mapping[Path, Path], skipped: Skipped) -> None:
    """Some layouts would train without complaint, on classes that nobody meant."""
    inside = {named: _subfolder_names(folder) for folder, named in sources.items() if has_images(folder)}
    names = {folder.name for folder in inside}
    words = [set(words_in(name)) for name in names]
    if len(names) > 1 and all(of and of <= _PART_WORDS for of in words) and any(of & _MASK_WORDS for of in words):
        lack = " (images/ has no masks/ beside it)" * ("images" in names and "masks" not in names)
        raise EdgekitError(
            f"{root} has {in_short(sorted(names))}, which look like images and their masks, and not like classes{lack};"
            " to segment, use --method mixture with folders named images and masks, as in train/images and train/masks"
        )
    for folder, children in inside.items():
        if len(names) > 2 and names - children <= {folder.name}:
            raise EdgekitError(
                f"{folder} has a folder for every class beside it, so it is a copy or a split, and no class; move it"
                " away, or name the splits' folders train, val and test"
            )
    if doubtful := sorted(str(folder) for folder in inside if is_named_as_held_out(folder.name)):
        skipped.warnings.append(f"{in_short(doubtful)} is trained as a class; if it is unlabelled, move it away")
    for folder, children in inside.items():
        if len(children) > 1 and set(words_in(folder.name)) & _WRAPPER_WORDS and not list_folder(folder).images:
            skipped.warnings.append(
                f"{folder} counts as one class; if its subfolders are the classes, give it as --data"
            )
    if len(inside) > 1 and len(shared := set.intersection(*inside.values())) > 1:
        skipped.warnings.append(
            f"every class has the subfolders {in_short(sorted(shared))}; if those are the classes, name the folders"
            " above them train, val and test"
        )
