"""Finds a caption data set's files, its lists of splits, and the images that they name."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.data.layouts import EVAL, SPLIT_OF_NAME, free_split
from edgekit.data.listing import Skipped, is_visible, list_folder, subfolders
from edgekit.tasks.captioning.caption_files import Place, read_text

SPLIT_NAMES = SPLIT_OF_NAME | {"dev": "val", "restval": "train"}
_CAPTION_FILE = re.compile(r"(.*caption.*\.(csv|tsv|txt|json))|(dataset.*\.json)", re.IGNORECASE)
_LIST_FILE = re.compile(rf"(?:flickr_?\d+k\.)?({'|'.join([*SPLIT_NAMES, EVAL])})(?:images)?\.txt", re.IGNORECASE)
_KAGGLE_DESCRIPTION = "dataset-metadata.json"
_TEXT_FOLDER = re.compile(r"annotations|flickr_?\d+k_text", re.IGNORECASE)
_TABLES = (".csv", ".tsv")


def find_captions(source: Path, skipped: Skipped) -> tuple[Path, dict[Path, str]]:
    """The folder in which to look for images, and the caption files, each with the split that its name gives."""
    if not source.exists():
        raise EdgekitError(f"the data {source} does not exist")
    while source.is_dir() and not _candidates(source) and len(inner := subfolders(source)) == 1:
        skipped.add("beside the folder that holds the data", list_folder(source, skipped).images, source)
        source = inner[0]
    root = source if source.is_dir() else source.parent
    if _TEXT_FOLDER.fullmatch(root.resolve().name):
        root = root.resolve().parent
    return root, _caption_files(source) if source.is_dir() else {source: ""}


def _text_files(root: Path) -> list[Path]:
    folders = [root, *(folder for folder in subfolders(root) if _TEXT_FOLDER.fullmatch(folder.name))]
    return [path for folder in folders for path in sorted(folder.iterdir()) if is_visible(path.name)]


def _split_in_name(path: Path) -> str:
    return next((SPLIT_NAMES[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in SPLIT_NAMES), "")


def _candidates(root: Path) -> list[Path]:
    found = [path for path in _text_files(root) if path.name.lower() != _KAGGLE_DESCRIPTION]
    if not (files := [path for path in found if _CAPTION_FILE.fullmatch(path.name) and path.is_file()]):
        return [path for path in found if path.suffix.lower() in (*_TABLES, ".json")]
    # Not JSON, as COCO keeps its boxes beside its captions.
    return files + [p for p in found if p.suffix.lower() in _TABLES and _split_in_name(p) and p not in files]


def _caption_files(root: Path) -> dict[Path, str]:
    if not (files := _candidates(root)):
        raise EdgekitError(f"no captions in {root}: expected captions.csv, or a JSON file like COCO's or Karpathy's")
    splits = {path: _split_in_name(path) for path in files}
    for path in files:
        if not splits[path] and EVAL in re.findall("[a-z]+", path.stem.lower()):
            splits[path] = free_split(splits.values()) or ""
    if len(files) > 1 and (not all(splits.values()) or len(set(splits.values())) < len(files)):
        raise EdgekitError(f"{root} has {', '.join(path.name for path in files)}; name one of them with --data")
    return splits if len(files) > 1 else {files[0]: ""}


def split_lists(root: Path) -> dict[Path, str]:
    """train.txt, val.txt and test.txt, each with its split."""
    names = {file: match[1].lower() for file in _text_files(root) if (match := _LIST_FILE.fullmatch(file.name))}
    free = free_split([SPLIT_NAMES.get(name, "") for name in names.values()])
    return {file: split for file, name in names.items() if (split := SPLIT_NAMES.get(name, free))}


def listed_images(lists: dict[Path, str], finder: "ImageFinder", skipped: Skipped) -> dict[Path, str]:
    """Each with its split. The lists have an image on each line."""
    listed: dict[Path, str] = {}
    for file, split in lists.items():
        if not (text := read_text(file)).strip():
            skipped.warnings.append(f"{file} lists no images, so it is not used")
        for number, line in enumerate(text.splitlines(), start=1):
            if (name := line.strip()) and listed.setdefault(
                path := finder.find(name, Place(file, number), split), split
            ) != split:
                raise EdgekitError(f"{Place(file, number)}: {name} is in both {listed[path]} and {split}")
    return listed


class ImageFinder:
    """A name is relative to the root, to a folder in it, or to a folder in its `images`."""

    def __init__(self, root: Path) -> None:
        self._root, folders = root, list(subfolders(root))
        inner = [child for folder in folders if folder.name.lower() == "images" for child in subfolders(folder)]
        self._folders = [*folders, *inner]
        self._matches = cache(self._search)

    def find(self, name: str, place: Place, split: str) -> Path:
        if not name:
            raise EdgekitError(f"{place}: no image is named")
        if not (matches := self._matches(name)):
            raise EdgekitError(f"{place}: the image {name[:200]!r} is not in {self._root} or a folder in it")
        matches = [path for path in matches if split and _split_in_name(path.parent) == split] or matches
        if len(matches) > 1:
            raise EdgekitError(f"{place}: {name} could be {matches[0]} or {matches[1]}; give its folder too")
        return Path(os.path.abspath(matches[0]))

    def skip_others(self, used: Collection[Path], skipped: Skipped) -> None:
        """Only where images are looked for or were found, since the root may be a home folder."""
        folders = {Path(os.path.abspath(folder)) for folder in (self._root, *self._folders)}
        for folder in sorted(folders | {path.parent for path in used}):
            skipped.add("without a caption", list_folder(folder, skipped).images, folder)
        skipped.discard(used)

    def _search(self, name: str) -> list[Path]:
        return list(self._existing([self._root], name)) or list(self._existing(self._folders, name))

    @staticmethod
    def _existing(folders: Sequence[Path], name: str) -> Iterator[Path]:
        # Windows writes backslashes, and macOS stores accents decomposed.
        spellings = [unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD")]
        for folder in folders:
            with contextlib.suppress(OSError, StopIteration):
                yield next(folder / spelling for spelling in spellings if (folder / spelling).is_file())
