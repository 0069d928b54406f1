"""Lists the images in folders, and keeps count of every file that is left out."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgekit.data.images import COMMON_SUFFIXES, IMAGE_SUFFIXES


@dataclass
class Skipped:
    """`files` has, for each reason, the files and the place that a message names for each."""

    files: dict[str, dict[Path, Path]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, reason: str, paths: Iterable[Path], place: Path | None = None) -> None:
        for path in paths:
            self.files.setdefault(reason, {})[path] = place or path

    def paths(self) -> set[Path]:
        return {path for files in self.files.values() for path in files}

    def discard(self, paths: Iterable[Path]) -> None:
        """For files that turn out to be of use."""
        for path in paths:
            for files in self.files.values():
                files.pop(path, None)
        self.files = {reason: files for reason, files in self.files.items() if files}

    def add_folder(self, reason: str, folder: Path) -> None:
        self.add(reason, images_in(folder, self), folder)

    def add_all_but(self, kept: Iterable[Path], parent: Path, loose_reason: str, folder_reason: str) -> None:
        """Everything in `parent` but the folders `kept`."""
        (images, folders), wanted = list_folder(parent, self), set(kept)
        self.add(loose_reason, images, parent)
        for folder in folders:
            if folder not in wanted:
                self.add_folder(folder_reason, folder)


class Listing(NamedTuple):
    images: list[Path]
    folders: list[Path]


NOT_IMAGES = "not in an image format that edgekit reads"


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def list_folder(folder: Path, skipped: Skipped | None = None) -> Listing:
    """What lies directly in `folder`."""
    skipped, found = skipped or Skipped(), Listing([], [])
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError:
        skipped.add("a folder that cannot be opened", [folder])
        return found
    stems, rarer = set[str](), list[Path]()
    for entry in entries:
        path, (stem, suffix) = folder / entry.name, os.path.splitext(entry.name)
        is_link = entry.is_symlink()
        if not is_visible(entry.name):
            skipped.add("hidden", _files_under(path), path)
        elif is_link and not os.path.exists(path):
            skipped.add("a broken link", [path])
        elif entry.is_dir():
            if is_link and _leads_back(path):
                skipped.add("a link that loops", [path])
            else:
                found.folders.append(path)
        elif suffix.lower() in COMMON_SUFFIXES:
            found.images.append(path)
            stems.add(stem)
        elif suffix.lower() in IMAGE_SUFFIXES:
            rarer.append(path)
        else:
            skipped.add(NOT_IMAGES, [path])
    # People keep a photo's HEIC original beside its JPEG, and it must not land in another split than its twin.
    skipped.add("also there in a more common format", (path for path in rarer if path.stem in stems))
    found.images.extend(path for path in rarer if path.stem not in stems)
    return found


def subfolders(folder: Path) -> list[Path]:
    return list_folder(folder).folders


def folders_with_images(folder: Path) -> list[Path]:
    return [child for child in subfolders(folder) if has_images(child)]


def has_images(folder: Path) -> bool:
    # The usual case needs no listing, which counts with a thousand classes.
    with contextlib.suppress(OSError), os.scandir(folder) as scan:
        if any(
            is_visible(e.name) and os.path.splitext(e.name)[1].lower() in IMAGE_SUFFIXES and e.is_file() for e in scan
        ):
            return True
    return any(walk_images(folder))


def images_in(folder: Path, skipped: Skipped | None = None, taken: set[Path] | None = None) -> list[Path]:
    """At any depth, and through links. It keeps out of the resolved folders `taken`, and adds those that it enters."""
    return sorted(walk_images(folder, skipped, taken))


def walk_images(folder: Path, skipped: Skipped | None = None, taken: set[Path] | None = None) -> Iterator[Path]:
    skipped, taken = skipped or Skipped(), set() if taken is None else taken
    taken.add(folder.resolve())
    waiting = [folder]
    while waiting:
        images, folders = list_folder(waiting.pop(), skipped)
        yield from images
        for child in folders:
            target = child.resolve()
            if target in taken or (child.is_symlink() and not taken.isdisjoint(target.parents)):
                skipped.add("a link to a folder that is read already", [child])
            else:
                taken.add(target)
                waiting.append(child)


def _leads_back(folder: Path) -> bool:
    target = folder.resolve()
    return any(parent.resolve().is_relative_to(target) for parent in folder.parents)


def _files_under(path: Path) -> list[Path]:
    if os.path.islink(path) or not os.path.isdir(path):
        return [path]
    return [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
