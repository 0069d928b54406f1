"""Tells the user which images were found, and which files were skipped."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from edgekit.core.errors import printable
from edgekit.core.progress import say
from edgekit.data.listing import NOT_IMAGES, Skipped

MOST_CLASSES_LISTED = 25
_CLASSES_AT_EACH_END = 5
_EXAMPLES = 3
_PROBLEMS_NAMED = 10
_TITLE_OF_ROLE = {"train": "train", "choose": "validation", "report": "test"}


class Column(NamedTuple):
    """How many images have each label."""

    title: str
    counts: Counter[int]
    total: int


def title_of(role: str, source: str) -> str:
    title = _TITLE_OF_ROLE[role]
    return title if title.startswith(source) else f"{title} ({source})"


def in_short(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(map(printable, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)


def first_problems(problems: Sequence[str]) -> str:
    more = len(problems) - _PROBLEMS_NAMED
    return "; ".join(problems[:_PROBLEMS_NAMED]) + f"; and {more} more" * (more > 0)


def say_counts(labels: Sequence[str], columns: Sequence[Column]) -> None:
    """Of many classes it lists the largest and the smallest, since strays are found there."""

    def rows(numbers: Sequence[int]) -> list[list[str]]:
        return [[printable(labels[n]), *(str(column.counts[n]) for column in columns)] for n in numbers]

    numbers = range(len(labels))
    if len(labels) <= MOST_CLASSES_LISTED:
        listed = rows(numbers)
    else:
        by_size, end = sorted(numbers, key=lambda n: -sum(of.counts[n] for of in columns)), _CLASSES_AT_EACH_END
        others = [str(sum(column.counts[n] for n in by_size[end:-end])) for column in columns]
        listed = [*rows(by_size[:end]), [f"({len(labels) - 2 * end} others)", *others], *rows(by_size[-end:])]
    listed.append(["(all images)", *(str(column.total) for column in columns)])
    headers, alignments = ["class", *(column.title for column in columns)], ["left", *["right"] * len(columns)]
    for line in tabulate(listed, headers, "plain", colalign=alignments, disable_numparse=True).splitlines():
        say(f"  {line}")
    for column in columns:
        if missing := [labels[n] for n in numbers if not column.counts[n]]:
            say(f"warning: {column.title} has no images of {in_short(missing)}")


def say_skipped(skipped: Skipped) -> None:
    if total := sum(map(len, skipped.files.values())):
        say(f"skipped {total} {'file' if total == 1 else 'files'}:")
    for line in _reasons(skipped):
        say(f"  {line}")
    for warning in skipped.warnings:
        say(f"warning: {printable(warning)}")


def with_skipped(problem: str, skipped: Skipped) -> str:
    """What was skipped is often the cause."""
    return "; ".join([problem, *skipped.warnings, *(f"skipped {line}" for line in _reasons(skipped))])


def _reasons(skipped: Skipped) -> list[str]:
    return [f"{len(files)} {reason}: {_examples(reason, files)}" for reason, files in skipped.files.items()]


def _examples(reason: str, files: dict[Path, Path]) -> str:
    if reason == NOT_IMAGES and len(files) > _EXAMPLES:
        kinds = Counter(path.suffix.lower() or "without a suffix" for path in files).most_common()
        return f"{in_short([f'{count} {kind}' for kind, count in kinds])}, such as {printable(str(min(files)))}"
    return in_short(sorted(map(str, set(files.values()))), _EXAMPLES)
