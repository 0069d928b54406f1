"""Reads COCO caption JSON, Karpathy split JSON and image-caption CSV, keeping each caption's line for messages."""

import csv
import io
import json
import re
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgekit.core.errors import EdgekitError, explained

IMAGE_COLUMNS = ("image", "image_name", "image_path", "file", "filename", "file_name", "path")
CAPTION_COLUMNS = ("caption", "comment", "text", "sentence")
MOST_TITLE_LINES = 100
_LONGEST_HEADER = 10_000
_KIND_NAMES = {int: "a whole number or text", str: "text", list: "a list"}
_DELIMITERS = ",;\t|"
# A string, so that the braces in it are passed over, or a brace.
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}]')


class Place(NamedTuple):
    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class Entry(NamedTuple):
    """`split` is empty where the file names none."""

    place: Place
    image: str
    text: str
    split: str = ""


def read_text(path: Path) -> str:
    with explained(f"cannot read {path}"):
        content = path.read_bytes()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise EdgekitError(f"{Place(path, line)}: the text is not UTF-8; save the file as UTF-8") from error


def read_entries(path: Path, may_be_unlabelled: bool = False) -> list[Entry]:
    """With `may_be_unlabelled`, a table of images alone gives entries without text."""
    text, is_json = read_text(path), path.suffix.lower() == ".json"
    entries = list(_json_entries(path, text) if is_json else _csv_entries(path, text, may_be_unlabelled))
    if not entries:
        raise EdgekitError(f"{path} has no captions")
    return entries


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]

    def columns_known(self) -> int:
        return sum(not set(self.names).isdisjoint(accepted) for accepted in (IMAGE_COLUMNS, CAPTION_COLUMNS))


def _find_header(lines: Sequence[str]) -> _Header:
    """The first line that names both columns, below any titles. Failing that, the likeliest, for the message."""
    headers = [
        _Header(number, delimiter, _column_names(line[:_LONGEST_HEADER], delimiter))
        for number, line in enumerate(lines[: MOST_TITLE_LINES + 1], start=1)
        if line.strip(_DELIMITERS + string.whitespace)
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
    ]
    return max(headers, key=_Header.columns_known, default=_Header(1, ",", []))


def _column_names(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _csv_entries(path: Path, text: str, may_be_unlabelled: bool) -> Iterator[Entry]:
    lines = io.StringIO(text, newline="").readlines()
    header = _find_header(lines)
    place, names = Place(path, header.line), header.names
    rows = _rows(Place(path, header.line + 1), lines[header.line :], header.delimiter)
    image = _column(place, names, IMAGE_COLUMNS)
    is_unlabelled = may_be_unlabelled and set(names) <= {"", "id", "image_id", *IMAGE_COLUMNS}
    # The cell past a row's end is empty.
    caption = len(names) if is_unlabelled else _column(place, names, CAPTION_COLUMNS)
    named = max(position for position, name in enumerate(names) if name) + 1
    for place, row in rows:
        if any(row[named:]):
            raise EdgekitError(
                f"{place}: more fields than the header's {named}; put quotes around a caption that holds the separator"
            )
        cells = row + [""] * (len(names) + 1)
        yield Entry(place, cells[image], cells[caption], cells[names.index("split")] if "split" in names else "")


def _rows(first: Place, lines: Sequence[str], delimiter: str) -> Iterator[tuple[Place, list[str]]]:
    """Those that are not blank, each with the line on which it starts."""
    # Flickr30k's file has bars and no quoting, and some of its captions start with a quote.
    quote = None if delimiter == "|" else '"'
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    place = first
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield place, cells
            place = Place(first.file, first.line + reader.line_num)
    except csv.Error as error:
        raise EdgekitError(f"{place}: {error}; a quoted field ends with a quote, and doubles any inside it") from error


def _column(place: Place, names: list[str], accepted: tuple[str, ...]) -> int:
    wanted = next((name for name in accepted if name in names), None)
    if wanted is None:
        found = ", ".join(repr(name[:40]) for name in names[:8]) or "nothing"
        raise EdgekitError(f"{place}: no column is named {accepted[0]!r} (or {', '.join(accepted[1:])}); found {found}")
    if names.count(wanted) > 1:
        raise EdgekitError(f"{place}: two columns are named {wanted!r}; give each caption a row of its own")
    return names.index(wanted)


class _Object(dict[str, Any]):
    place: Place

    def field(self, key: str, *kinds: type) -> Any:
        if not isinstance(self.get(key), kinds):
            fault = f"is not {_KIND_NAMES[kinds[0]]}" if key in self else "is missing"
            raise EdgekitError(f"{self.place}: {key!r} {fault}")
        return self[key]

    def objects(self, key: str) -> list["_Object"]:
        items: list[_Object] = self.field(key, list)
        if not all(isinstance(item, _Object) for item in items):
            raise EdgekitError(f"{self.place}: {key!r} must be a list of objects")
        return items


def _opening_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which they close, which is the parser's."""
    line, counted, opened = 1, 0, []
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            opened.append(line)
        elif token[0] == "}":
            yield opened.pop()


def _json_entries(path: Path, text: str) -> Iterator[Entry]:
    lines = _opening_lines(text)

    def placed(pairs: list[tuple[str, Any]]) -> _Object:
        found = _Object(pairs)
        found.place = Place(path, next(lines))
        return found

    with explained(f"cannot read {path} as JSON"):
        root = json.loads(text, object_pairs_hook=placed)
    if not isinstance(root, _Object) or "images" not in root:
        raise EdgekitError(f"{Place(path, 1)}: expected an object with 'images', as in COCO's and Karpathy's files")
    return _coco_entries(root) if "annotations" in root else _karpathy_entries(root)


def _coco_entries(root: _Object) -> Iterator[Entry]:
    files: dict[str, str] = {}
    for image in root.objects("images"):
        number, name = str(image.field("id", int, str)), image.field("file_name", str)
        if files.setdefault(number, name) != name:
            raise EdgekitError(f"{image.place}: the id {number} is also that of {files[number]}")
    for note in root.objects("annotations"):
        if (number := str(note.field("image_id", int, str))) not in files:
            raise EdgekitError(f"{note.place}: no image has the id {number}")
        yield Entry(note.place, files[number], note.field("caption", str))


def _karpathy_entries(root: _Object) -> Iterator[Entry]:
    for image in root.objects("images"):
        folder = f"{image.field('filepath', str)}/" if image.get("filepath") else ""
        name, split = folder + image.field("filename", str), image.field("split", str)
        if not (sentences := image.objects("sentences")):
            raise EdgekitError(f"{image.place}: {name} has no caption")
        for sentence in sentences:
            has_text = "raw" in sentence
            text = sentence.field("raw", str) if has_text else " ".join(map(str, sentence.field("tokens", list)))
            yield Entry(sentence.place, name, text, split)
