"""Tells which folders of a data set are splits, and which only wrap it."""

import itertools
import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from edgekit.core.errors import EdgekitError
from edgekit.data.listing import Skipped, folders_with_images, list_folder, subfolders, walk_images
from edgekit.data.summary import in_short

SPLITS = ("train", "val", "test")
_NAMES_OF_SPLIT = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}
SPLIT_OF_NAME = {name: split for split, names in _NAMES_OF_SPLIT.items() for name in names}
# People use "eval" for either held-out split.
EVAL = "eval"
_OTHER_NAMES = {"dev": "val", "validate": "val", "validating": "val", "tests": "test"}
_EVAL_NAMES = dict.fromkeys((EVAL, "evaluation", "holdout", "heldout"), EVAL)
_SPLIT_OF_WORD = SPLIT_OF_NAME | _OTHER_NAMES | _EVAL_NAMES
_FILLER = "set|dataset|data|images?|imgs?|photos|pics|split|dir|folder|files"
_SPLIT_WORD = re.compile(f"({'|'.join(_SPLIT_OF_WORD)})(?:{_FILLER})?")


class _Name(NamedTuple):
    """`rest` has the words that say something more: `seg` in seg_train, and none in training_set or train2017."""

    split: str
    rest: tuple[str, ...]


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower())


def loose_name(name: str) -> str:
    """The same for spellings that differ only in case, in how accents are stored, or in what separates words."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFC", name).casefold().strip()))


def is_named_as_held_out(name: str) -> bool:
    parsed = _parse(name)
    return parsed is not None and parsed.split != "train" and not parsed.rest


def free_split(present: Collection[str]) -> str | None:
    """The one that "eval" stands for."""
    return next((split for split in ("val", "test") if split not in present), None)


def data_root(root: Path, skipped: Skipped, classes: Collection[str] = ()) -> Path:
    """`root`, or the folder that it wraps, as an unpacked archive does. A folder among `classes` is no wrapper."""
    if not root.is_dir():
        fault = "is a file; if it is an archive, unpack it" if root.exists() else "does not exist"
        raise EdgekitError(f"the data folder {root} {fault}")
    if not os.access(root, os.R_OK | os.X_OK):
        raise EdgekitError(f"the data folder {root} cannot be opened: permission denied")
    while inner := _wrapped(root, classes):
        if split_folders(root) and not split_folders(inner):
            break
        root = _enter(inner, skipped)
    return root


def unwrapped(folder: Path, skipped: Skipped, classes: Collection[str] = ()) -> Path:
    """A split's folder, or the one that it wraps, as in seg_train/seg_train."""
    while inner := _wrapped(folder, classes):
        folder = _enter(inner, skipped)
    return folder


def split_folders(root: Path) -> dict[str, Path]:
    """Of a folder whose subfolders may be classes instead, in which case there are none."""
    named = _named_as_splits(root)
    if named and all(map(_is_flat, named)):
        # Images directly in `train`, beside `bus` and `car`, are pictures of trains.
        others, splits = len(set(folders_with_images(root)) - named.keys()), set(named.values())
        are_several = "train" in splits and len(splits) > 1 and len(named) > others
        if not are_several and (others or not all(map(_is_plain, named))):
            return {}
    return _one_for_each(named)


def folders_named_as_splits(root: Path) -> dict[str, Path]:
    return _one_for_each(_named_as_splits(root))


def skip_beside_splits(root: Path, splits: Collection[Path], skipped: Skipped) -> None:
    skipped.add_all_but(splits, root, "beside the splits' folders", "in a folder that is none of the splits")


def no_train_folder(root: Path, folders: Mapping[str, Path]) -> EdgekitError:
    others = [folder.name for folder in folders_with_images(root) if folder not in folders.values()]
    advice = f"; move {', '.join(others[:5])} into a folder named train, or rename the one that is" * bool(others)
    return EdgekitError(f"{root} has no train folder, only {', '.join(f.name for f in folders.values())}{advice}")


def _wrapped(folder: Path, classes: Collection[str]) -> Path | None:
    inner = folders_with_images(folder)
    if len(inner) != 1 or _is_flat(folder) or _is_flat(inner[0]):
        return None
    known = set(map(loose_name, classes))
    # An archive may be named after a class, as in fire/fire and fire/no_fire.
    holds_classes = sum(loose_name(child.name) in known for child in subfolders(inner[0])) > 1
    return inner[0] if holds_classes or loose_name(inner[0].name) not in known else None


def _enter(inner: Path, skipped: Skipped) -> Path:
    reason = "beside the folder that holds the data"
    if others := [folder.name for folder in subfolders(inner.parent) if folder != inner]:
        skipped.warnings.append(f"only {inner} is read, as edgekit finds no images in {in_short(others)} beside it")
    skipped.add_all_but([inner], inner.parent, reason, reason)
    return inner


def _is_flat(folder: Path) -> bool:
    """Whether at least half of its images lie directly in it."""
    images, folders = list_folder(folder)
    nested = itertools.chain.from_iterable(map(walk_images, folders))
    return not any(itertools.islice(nested, len(images), None))


def _parse(name: str) -> _Name | None:
    words = words_in(name)
    matches = [match for word in words if (match := _SPLIT_WORD.fullmatch(word))]
    if len(matches) != 1:
        return None
    rest = tuple(word for word in words if word != matches[0][0] and not re.fullmatch(_FILLER, word))
    return _Name(_SPLIT_OF_WORD[matches[0][1]], rest)


def _named_as_splits(root: Path) -> dict[Path, str]:
    """`seg_train` is one if another folder bears it out, since `steam_train` may well be a class."""
    names = {folder: name for folder in subfolders(root) if (name := _parse(folder.name))}
    inside = {folder: {child.name for child in subfolders(unwrapped(folder, Skipped()))} for folder in names}

    def is_borne_out(folder: Path) -> bool:
        own = names[folder]
        return any(
            name.split != own.split and (name.rest == own.rest or len(inside[other] & inside[folder]) > 1)
            for other, name in names.items()
        )

    named = {folder: name.split for folder, name in names.items() if not name.rest or is_borne_out(folder)}
    # So may `dev` or `test1`, among others and with no training folder.
    is_sure = "train" in named.values() or any(map(_is_plain, named))
    return named if named and (is_sure or named.keys() >= set(folders_with_images(root))) else {}


def _is_plain(folder: Path) -> bool:
    return folder.name.lower() in SPLIT_OF_NAME


def _one_for_each(named: Mapping[Path, str]) -> dict[str, Path]:
    """`train` wins over `train_old`."""
    chosen: dict[str, Path] = {}
    for split in (*SPLITS, EVAL):
        folders = [folder for folder in named if named[folder] == split]
        folders = [folder for folder in folders if _is_plain(folder)] or folders
        if not folders or not (role := free_split(chosen) if split == EVAL else split):
            continue
        if len(folders) > 1:
            raise EdgekitError(f"{folders[0]} and {folders[1]} could both be the {role} split; keep one")
        chosen[role] = folders[0]
    return dict(sorted(chosen.items(), key=lambda item: item[1]))
