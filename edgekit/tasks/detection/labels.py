"""Finds the true boxes of photos, in a COCO file or in YOLO's text files."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.data.images import read_image
from edgekit.data.layouts import SPLIT_OF_NAME, words_in
from edgekit.data.listing import is_visible
from edgekit.data.photos import beside_images

LARGEST_COCO_MB = 1024
# Of COCO's own files, these have boxes of people only, or none.
_OTHER_COCO_FILES = ("captions", "person_keypoints", "image_info", "panoptic", "stuff")


@dataclass(frozen=True)
class Truth:
    """A row for each box: left, top, right and bottom in the photo's pixels, whether it is a crowd, and its class."""

    boxes: dict[Path, NDArray[np.float64]]
    source: str
    names: list[str]


def find_truth(photos: Sequence[Path], root: Path, classes: int | None) -> Truth | None:
    for path in _json_files(photos[0], root):
        with explained(f"cannot read {path}"):
            if path.stat().st_size > LARGEST_COCO_MB << 20:
                raise ValueError(f"it has more than {LARGEST_COCO_MB} MB")
            try:
                stored = json.loads(path.read_bytes())
            except ValueError as error:
                # It may be about something else.
                say(f"warning: {path} is left out, since it is not JSON: {error}")
                continue
        if isinstance(stored, dict) and {"images", "annotations", "categories"} <= stored.keys():
            with explained(f"cannot read {path} as COCO labels"):
                if truth := _from_coco(stored, photos, path, classes):
                    return truth
    files = {photo: _text_file(photo) for photo in photos}
    if not any(files.values()):
        return None
    return Truth({photo: _from_yolo(file, photo, classes) for photo, file in files.items()}, "YOLO's text files", [])


def _json_files(photo: Path, root: Path) -> Iterator[Path]:
    """The nearest first, and of those the ones that are named after the photo's split, and then after its folder."""
    splits = _splits_in(str(photo.parent.relative_to(root))) or _splits_in(root.resolve().name)

    def rank(path: Path) -> tuple[bool, bool, Path]:
        # Each split may number its photos from 1.
        return splits.isdisjoint(_splits_in(path.stem)), photo.parent.name not in path.stem, path

    for folder in (parent for parent in photo.parents if parent.is_relative_to(root)):
        found = [path for place in (folder, folder / "annotations") for path in place.glob("*.[jJ][sS][oO][nN]")]
        wanted = [path for path in found if is_visible(path.name) and not path.name.startswith(_OTHER_COCO_FILES)]
        yield from sorted(wanted, key=rank)


def _splits_in(name: str) -> set[str]:
    return {SPLIT_OF_NAME[word] for word in words_in(name) if word in SPLIT_OF_NAME}


def _endings(name: str) -> list[tuple[str, ...]]:
    """A file's name with all its folders, and then with ever fewer. Labelling tools write either kind of slash."""
    parts = PureWindowsPath(unicodedata.normalize("NFC", name)).parts
    return [parts[start:] for start in range(len(parts))]


def _from_coco(stored: Mapping[str, Any], photos: Sequence[Path], path: Path, classes: int | None) -> Truth | None:
    """None if it is about other photos. Those that it leaves out are not scored."""
    ids = defaultdict(list)
    for image in stored["images"]:
        for ending in _endings(image["file_name"]):
            ids[ending].append(image["id"])
    matches = {photo: [ids[ending] for ending in _endings(str(photo)) if ending in ids] for photo in photos}
    known = {photo: found[0] for photo, found in matches.items() if found}
    if not known:
        return None
    if twice := [photo.name for photo, found in known.items() if len(found) > 1]:
        raise ValueError(f"it has two images named {twice[0]}")
    numbers, names = _class_numbers(stored, classes)
    rows = defaultdict(list)
    for box in stored["annotations"]:
        left, top, width, height = map(float, box["bbox"])
        row = left, top, left + width, top + height, bool(box.get("iscrowd")), numbers[box["category_id"]]
        rows[box["image_id"]].append(row)
    boxes = {photo: np.array(rows[number], float).reshape(-1, 6) for photo, (number,) in known.items()}
    return Truth(boxes, path.name, names)


def _class_numbers(stored: Mapping[str, Any], classes: int | None) -> tuple[dict[int, int], list[str]]:
    """The model's classes are the categories in the order of their ids, which may have gaps."""
    names = dict(sorted((category["id"], str(category["name"])) for category in stored["categories"]))
    # Some tools begin with a category that only stands above the others.
    if names and len(names) - 1 == classes and all(box["category_id"] != min(names) for box in stored["annotations"]):
        del names[min(names)]
    if classes not in (None, len(names)):
        raise ValueError(f"it has {len(names)} categories, and the model {classes} classes; list them all")
    return {category: number for number, category in enumerate(names)}, list(names.values())


def _text_file(photo: Path) -> Path | None:
    places = (place.with_suffix(".txt") for place in (beside_images(photo, "labels"), photo) if place)
    return next((path for path in places if path.is_file()), None)


def _from_yolo(path: Path | None, photo: Path, classes: int | None) -> NDArray[np.float64]:
    """A photo without a file shows nothing."""
    if path is None:
        return np.zeros((0, 6))
    with explained(f"cannot read {path} as UTF-8"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows, size = [], read_image(photo).size
    for number, line in enumerate(lines, 1):
        if line.strip():
            with explained(f"cannot read line {number} of {path}"):
                rows.append(_yolo_row([float(word) for word in line.split()], size, classes))
    return np.array(rows).reshape(-1, 6)


def _yolo_row(values: Sequence[float], size: tuple[int, int], classes: int | None) -> list[float]:
    """A box's centre and sides, or the corners of an outline."""
    label, *shares = values
    if len(shares) < 4 or len(shares) % 2 or not all(-0.5 <= share <= 1.5 for share in shares):
        raise ValueError("expected a class, and then a box's centre, width and height as shares of the photo's sides")
    if not label.is_integer() or not 0 <= label < (classes or np.inf):
        raise EdgekitError(f"the class {label:g} is not one of the model's, which count from 0")
    points = np.reshape(shares, (-1, 2))
    low, high = (
        (points[0] - points[1] / 2, points[0] + points[1] / 2) if len(points) == 2 else (points.min(0), points.max(0))
    )
    return [*(low * size), *(high * size), 0, label]
