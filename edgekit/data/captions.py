"""Finds a caption data set's files and images, and decides which of them train, choose and report."""

import contextlib
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edgekit.data.caption_files import Entry, Place, read_entries, read_text
from edgekit.data.folders import SPLIT_OF_NAME, hold_out, is_visible, subfolders
from edgekit.data.words import Words, to_words
from edgekit.errors import EdgekitError

_PROBLEMS_NAMED = 10
_SPLIT_NAMES = SPLIT_OF_NAME | {"dev": "val", "restval": "train"}
_CAPTION_FILE = re.compile(r"(.*caption.*\.(csv|tsv|txt|json))|(dataset.*\.json)", re.IGNORECASE)
_LIST_FILE = re.compile(rf"(?:flickr_?\d+k\.)?({'|'.join(_SPLIT_NAMES)})(?:images)?\.txt", re.IGNORECASE)
_KAGGLE_DESCRIPTION = "dataset-metadata.json"
_TEXT_FOLDER = re.compile(r"annotations|flickr_?\d+k_text", re.IGNORECASE)


class Captioned(NamedTuple):
    path: Path
    captions: list[Words]


@dataclass(frozen=True)
class CaptionSplit:
    source: str
    images: list[Captioned]

    def captions(self) -> list[Words]:
        return [caption for image in self.images for caption in image.captions]


@dataclass(frozen=True)
class CaptionSplits:
    """`choose` guides decisions and `report` gives the scores. No image is in two splits."""

    train: CaptionSplit
    choose: CaptionSplit
    report: CaptionSplit

    def by_role(self) -> dict[str, CaptionSplit]:
        return {"train": self.train, "choose": self.choose, "report": self.report}

    def fingerprint(self) -> str:
        listing = [
            [(path.name, path.stat().st_size, captions) for path, captions in split.images]
            for split in self.by_role().values()
        ]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()


def read_caption_splits(source: Path) -> CaptionSplits:
    """`source` is a caption file, or a folder that holds some."""
    return _with_roles(source, _read_named_splits(source))


def read_scoring_captions(source: Path, trained_on: str | None) -> CaptionSplit:
    """The split that reports. Data without splits counts whole, unless its fingerprint is `trained_on`."""
    named = _read_named_splits(source)
    for name in ("test", "val"):
        if name in named:
            return CaptionSplit(name, named[name])
    with contextlib.suppress(EdgekitError):
        if (splits := _with_roles(source, named)).fingerprint() == trained_on:
            return splits.report
    return CaptionSplit("all of the data", named["train"])


def _with_roles(source: Path, named: dict[str, list[Captioned]]) -> CaptionSplits:
    if "train" not in named:
        raise EdgekitError(f"{source} has no train split, only {', '.join(sorted(named))}")
    train, held_out = named["train"], [CaptionSplit(name, named[name]) for name in ("val", "test") if name in named]
    while len(held_out) < 2:
        if len(train) < 2:
            raise EdgekitError(f"{source} has too few images to hold some out: it needs at least three")
        train, cut = hold_out(train)
        held_out.insert(0, CaptionSplit("slice of train", cut))
    return CaptionSplits(CaptionSplit("train", train), *held_out)


def _read_named_splits(source: Path) -> dict[str, list[Captioned]]:
    if not source.exists():
        raise EdgekitError(f"the data {source} does not exist")
    root = source if source.is_dir() else source.parent
    if _TEXT_FOLDER.fullmatch(root.resolve().name):
        root = root.resolve().parent
    files = _caption_files(source) if source.is_dir() else {source: ""}
    entries = [
        entry._replace(split=entry.split or split) for file, split in files.items() for entry in read_entries(file)
    ]
    finder, has_splits = _ImageFinder(root), any(entry.split for entry in entries)
    listed = {} if has_splits else _listed_splits(root, finder)
    # Flickr8k captions some images that its lists leave out.
    unlisted = "" if "train" in listed.values() else "train"
    problems: list[str] = []
    images: dict[Path, tuple[str, list[Words]]] = {}
    for entry in entries:
        try:
            split = _split_of(entry) if has_splits else ""
            path, words = finder.find(entry.image, entry.place, split), _checked_words(entry)
            split = split or listed.get(path, unlisted)
            if images.setdefault(path, (split, []))[0] != split:
                raise EdgekitError(f"{entry.place}: {entry.image} is in both {images[path][0]} and {split}")
            images[path][1].append(words)
        except EdgekitError as error:
            problems.append(str(error))
    if len(problems) > 1:
        named = "".join(f"\n  {problem}" for problem in problems[:_PROBLEMS_NAMED])
        raise EdgekitError(f"{len(problems)} of {len(entries)} captions cannot be used; mend or remove them:{named}")
    if problems:
        raise EdgekitError(problems[0])
    if uncaptioned := sorted(listed.keys() - images.keys()):
        raise EdgekitError(f"{uncaptioned[0]} is listed for {listed[uncaptioned[0]]}, and has no caption")
    splits: dict[str, list[Captioned]] = {}
    for path, (split, captions) in sorted(images.items()):
        if split:
            splits.setdefault(split, []).append(Captioned(path, captions))
    return splits


def _checked_words(entry: Entry) -> Words:
    if words := to_words(entry.text):
        return words
    raise EdgekitError(f"{entry.place}: the caption of {entry.image} {'has no words' if entry.text else 'is empty'}")


def _split_of(entry: Entry) -> str:
    if entry.split.lower() not in _SPLIT_NAMES:
        raise EdgekitError(f"{entry.place}: the split is {entry.split!r}; expected train, val or test")
    return _SPLIT_NAMES[entry.split.lower()]


def _text_files(root: Path) -> list[Path]:
    folders = [root, *(folder for folder in subfolders(root) if _TEXT_FOLDER.fullmatch(folder.name))]
    return [path for folder in folders for path in sorted(folder.iterdir()) if is_visible(Path(path.name))]


def _split_in_name(path: Path) -> str:
    return next((_SPLIT_NAMES[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in _SPLIT_NAMES), "")


def _caption_files(root: Path) -> dict[Path, str]:
    """Each with the split that its name gives, if there are several."""
    found = [path for path in _text_files(root) if path.name.lower() != _KAGGLE_DESCRIPTION]
    if files := [path for path in found if _CAPTION_FILE.fullmatch(path.name) and path.is_file()]:
        # Not JSON, as COCO keeps its boxes beside its captions.
        tables = [path for path in found if path.suffix.lower() in (".csv", ".tsv")]
        files += [path for path in tables if _split_in_name(path) and path not in files]
    else:
        files = [path for path in found if path.suffix.lower() in (".csv", ".tsv", ".json")]
    if not files:
        raise EdgekitError(f"no captions in {root}: expected captions.csv, or a JSON file like COCO's or Karpathy's")
    splits = {path: _split_in_name(path) for path in files}
    if len(files) > 1 and (not all(splits.values()) or len(set(splits.values())) < len(files)):
        raise EdgekitError(f"{root} has {', '.join(path.name for path in files)}; name one of them with --data")
    return splits if len(files) > 1 else {files[0]: ""}


def _listed_splits(root: Path, finder: "_ImageFinder") -> dict[Path, str]:
    """From train.txt, val.txt and test.txt, which have an image on each line."""
    listed: dict[Path, str] = {}
    for file in _text_files(root):
        if not (match := _LIST_FILE.fullmatch(file.name)):
            continue
        split = _SPLIT_NAMES[match[1].lower()]
        for number, line in enumerate(read_text(file).splitlines(), start=1):
            if (name := line.strip()) and listed.setdefault(
                path := finder.find(name, Place(file, number), split), split
            ) != split:
                raise EdgekitError(f"{Place(file, number)}: {name} is in both {listed[path]} and {split}")
    return listed


class _ImageFinder:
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

    def _search(self, name: str) -> list[Path]:
        return list(self._existing([self._root], name)) or list(self._existing(self._folders, name))

    @staticmethod
    def _existing(folders: Sequence[Path], name: str) -> Iterator[Path]:
        # Windows writes backslashes, and macOS stores accents decomposed.
        spellings = [unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD")]
        for folder in folders:
            with contextlib.suppress(OSError, StopIteration):
                yield next(folder / spelling for spelling in spellings if (folder / spelling).is_file())
