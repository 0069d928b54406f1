"""Joins captions to their images, and decides which of them train, choose and report."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.data.folders import NOT_SCORED, hold_out
from edgekit.data.layouts import EVAL, free_split
from edgekit.data.listing import Skipped
from edgekit.data.summary import first_problems, say_skipped, title_of
from edgekit.tasks.captioning.caption_files import Entry, read_entries
from edgekit.tasks.captioning.caption_folders import SPLIT_NAMES, ImageFinder, find_captions, listed_images, split_lists
from edgekit.tasks.captioning.vocabulary import Words, to_words

_NO_TEST_CAPTIONS = "the test split has no captions, so it is not used"


class Captioned(NamedTuple):
    path: Path
    captions: list[Words]


@dataclass(frozen=True)
class CaptionSplit:
    source: str
    images: list[Captioned]

    def captions(self) -> list[Words]:
        return [caption for image in self.images for caption in image.captions]

    def counts(self) -> str:
        return f"{len(self.images)} images with {len(self.captions())} captions"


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
    """`source` is a caption file, or a folder that holds some. Says what it found, and what it skipped."""
    splits = _with_roles(source, _read_named_splits(source, skipped := Skipped()))
    say(f"{source} has these splits")
    for role, split in splits.by_role().items():
        say(f"  {title_of(role, split.source)}: {split.counts()}")
    say_skipped(skipped)
    return splits


def read_scoring_captions(source: Path, trained_on: str | None) -> CaptionSplit:
    """The split that reports. Data without splits counts whole, unless its fingerprint is `trained_on`."""
    named = _read_named_splits(source, skipped := Skipped())
    split = _scoring_split(source, named, trained_on)
    others = {path for images in named.values() for path, _ in images} - {path for path, _ in split.images}
    skipped.add(NOT_SCORED, others, source)
    say(f"scoring on {split.counts()} ({split.source})")
    say_skipped(skipped)
    return split


def _scoring_split(source: Path, named: dict[str, list[Captioned]], trained_on: str | None) -> CaptionSplit:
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


def _read_named_splits(source: Path, skipped: Skipped) -> dict[str, list[Captioned]]:
    root, files = find_captions(source, skipped)
    entries = [
        entry._replace(split=entry.split or split)
        for file, split in files.items()
        for entry in read_entries(file, may_be_unlabelled=split == "test")
    ]
    finder, has_splits = ImageFinder(root), any(entry.split for entry in entries)
    lists = {} if has_splits else split_lists(root)
    listed = listed_images(lists, finder, skipped)
    images = _by_image(_with_usual_splits(entries, skipped) if has_splits else entries, finder, listed)
    if (tested := {path for path in listed if listed[path] == "test"}) and tested.isdisjoint(images):
        skipped.warnings.append(_NO_TEST_CAPTIONS)
        listed = {path: split for path, split in listed.items() if split != "test"}
    if uncaptioned := sorted(listed.keys() - images.keys()):
        raise EdgekitError(f"{uncaptioned[0]} is listed for {listed[uncaptioned[0]]}, and has no caption")
    finder.skip_others({*images, *(Path(os.path.abspath(file)) for file in (*files, *lists))}, skipped)
    splits: dict[str, list[Captioned]] = {}
    for path, (split, captions) in sorted(images.items()):
        if split:
            splits.setdefault(split, []).append(Captioned(path, captions))
        else:
            skipped.add("in none of the splits' lists", [path])
    return splits


def _with_usual_splits(entries: Sequence[Entry], skipped: Skipped) -> list[Entry]:
    """Named train, val and test, and without a test split that has no captions at all."""
    names = dict(SPLIT_NAMES)
    if free := free_split({names.get(entry.split.lower(), "") for entry in entries}):
        names[EVAL] = free
    for entry in entries:
        if entry.split.lower() not in names:
            raise EdgekitError(f"{entry.place}: the split is {entry.split!r}; expected train, val or test")
    renamed = [entry._replace(split=names[entry.split.lower()]) for entry in entries]
    others = [entry for entry in renamed if entry.split != "test"]
    if 0 < len(others) < len(renamed) and not any(entry.text for entry in renamed if entry.split == "test"):
        skipped.warnings.append(_NO_TEST_CAPTIONS)
        return others
    return renamed


def _by_image(
    entries: Sequence[Entry], finder: ImageFinder, listed: dict[Path, str]
) -> dict[Path, tuple[str, list[Words]]]:
    """Each image's split and captions."""
    # Flickr8k captions some images that its lists leave out.
    unlisted = "" if "train" in listed.values() else "train"
    problems: list[str] = []
    images: dict[Path, tuple[str, list[Words]]] = {}
    for entry in entries:
        try:
            path, words = finder.find(entry.image, entry.place, entry.split), _checked_words(entry)
            split = entry.split or listed.get(path, unlisted)
            if images.setdefault(path, (split, []))[0] != split:
                raise EdgekitError(f"{entry.place}: {entry.image} is in both {images[path][0]} and {split}")
            images[path][1].append(words)
        except EdgekitError as error:
            problems.append(str(error))
    if len(problems) > 1:
        named = first_problems(problems)
        raise EdgekitError(f"{len(problems)} of {len(entries)} captions cannot be used; mend or remove them: {named}")
    if problems:
        raise EdgekitError(problems[0])
    return images


def _checked_words(entry: Entry) -> Words:
    if words := to_words(entry.text):
        return words
    raise EdgekitError(f"{entry.place}: the caption of {entry.image} {'has no words' if entry.text else 'is empty'}")
