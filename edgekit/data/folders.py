"""Finds a data set's images, and decides which of them train, choose and report."""

import contextlib
import hashlib
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say, track
from edgekit.data.classes import ClassFolders, ImagesByClass, find_classes
from edgekit.data.images import read_image
from edgekit.data.layouts import loose_name
from edgekit.data.listing import Skipped
from edgekit.data.summary import Column, first_problems, in_short, say_counts, say_skipped, title_of, with_skipped

HELD_OUT_SHARE = 0.1
# The same cut whatever --seed is, so that `eval` finds the images that `compress` reported on.
CUT_SEED = 0
NOT_SCORED = "not in the split that reports"

Item = TypeVar("Item", bound=int | Path | tuple[Path, object])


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
    """Says what it found, and what it skipped."""
    found = find_classes(root, for_training=True)
    splits = _with_roles(found)
    columns = [_column(title_of(role, split.source), split) for role, split in splits.by_role().items()]
    say(f"{root} has {sum(column.total for column in columns)} images of {len(splits.labels)} classes")
    say_counts(splits.labels, columns)
    say_skipped(found.skipped)
    return splits


def class_names(root: Path) -> list[str]:
    splits = find_classes(root).splits
    return sorted(splits.get("train") or next(iter(splits.values())))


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
    found = find_classes(root, labels)
    split = _scoring_split(found, root, labels, trained_on)
    if not split.samples:
        raise EdgekitError(f"{root} has too few images to hold some out: give each class at least three")
    scored = {path for path, _ in split.samples}
    for classes in found.splits.values():
        found.skipped.add(
            NOT_SCORED, (path for paths in classes.values() for path in paths if path not in scored), root
        )
    say(f"scoring on {len(scored)} images of {root}")
    say_counts(labels, [_column(split.source, split)])
    say_skipped(found.skipped)
    return split


def check_readable(samples: Sequence[Sample]) -> None:
    """Decode every image now, so that a broken one cannot end a run an hour in."""
    problems = []
    for sample in track(samples, "checking images"):
        try:
            read_image(sample.path)
        except EdgekitError as error:
            problems.append(str(error))
    if problems:
        named = first_problems(problems)
        raise EdgekitError(f"{len(problems)} of {len(samples)} images are unreadable; mend or remove them: {named}")


def hold_out(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """Those kept, of which there is at least one, and those held out."""
    shuffled = random.Random(CUT_SEED).sample(items, len(items))
    count = min(max(1, round(len(items) * HELD_OUT_SHARE)), len(items) - 1)
    return sorted(shuffled[count:]), sorted(shuffled[:count])


def _with_roles(found: ClassFolders) -> Splits:
    train = found.splits.get("train") or found.splits[""]
    labels = sorted(train)
    if len(labels) < 2:
        problem = f"{found.root} has one class, {labels[0]}, and a classifier needs at least two"
        raise EdgekitError(with_skipped(problem, found.skipped))
    held_out = [
        _split(name, found.splits[name], labels, found.skipped) for name in ("val", "test") if name in found.splits
    ]
    while len(held_out) < 2:
        train, cut = _cut(train)
        held_out.insert(0, _split("slice of train", cut, labels, found.skipped))
    if not all(split.samples for split in held_out):
        problem = f"{found.root} has too few images to hold some out: give each class at least three"
        raise EdgekitError(with_skipped(problem, found.skipped))
    return Splits(labels, _split("train", train, labels, found.skipped), *held_out)


def _scoring_split(found: ClassFolders, root: Path, labels: Sequence[str], trained_on: str | None) -> Split:
    for name in ("test", "val"):
        if name in found.splits:
            return _split(name, found.splits[name], labels, found.skipped)
    if "train" in found.splits:
        return _split("slice of train", _cut(found.splits["train"])[1], labels, found.skipped)
    with contextlib.suppress(EdgekitError):
        if fingerprint(splits := _with_roles(found), root) == trained_on:
            return splits.report
    return _split("whole folder", found.splits[""], labels, found.skipped)


def _column(title: str, split: Split) -> Column:
    return Column(title, Counter(label for _, label in split.samples), len(split.samples))


def _cut(classes: ImagesByClass) -> tuple[ImagesByClass, ImagesByClass]:
    """Hold out the same share of each class."""
    kept, cut = {}, {}
    for name, paths in classes.items():
        kept[name], cut[name] = hold_out(paths)
    return kept, cut


def _split(source: str, classes: ImagesByClass, labels: Sequence[str], skipped: Skipped) -> Split:
    index = _label_numbers(classes, labels)
    if unknown := sorted(classes.keys() - index.keys()):
        problem = f"the data ({source}) has classes that are not among those trained on: {in_short(unknown)}"
        raise EdgekitError(with_skipped(problem, skipped))
    return Split(source, [Sample(path, index[name]) for name in sorted(classes) for path in classes[name]])


def _label_numbers(classes: ImagesByClass, labels: Sequence[str]) -> Mapping[str, int]:
    """`Golden_Retriever` stands for `golden retriever`, unless two labels are that alike."""
    exact, alike = {name: number for number, name in enumerate(labels)}, Counter(map(loose_name, labels))
    loose = {loose_name(name): number for name, number in exact.items() if alike[loose_name(name)] == 1}
    return {name: loose[loose_name(name)] for name in classes if loose_name(name) in loose} | exact
