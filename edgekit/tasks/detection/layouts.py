"""From the outputs of the YOLO family to boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.litert import Array

# A row for each: left, top, right, bottom, score and class.
Boxes = NDArray[np.float64]

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_ANCHORS = 3
_MOST_FINISHED_BOXES = 1000
# Coordinates that go no further than this are shares of the input's sides, and not pixels.
_LARGEST_SHARE = 4
# Beyond this, a logarithm of a box's side is rounding or nonsense.
_LARGEST_LOGARITHM = 10


@dataclass(frozen=True)
class Layout:
    """`decode` gives boxes in the input's pixels. They overlap, unless they are `finished`.

    `has_offsets` tells from an output whether its boxes are still relative to their cells.
    """

    decode: Callable[[Array], Boxes]
    classes: int | None
    finished: bool = False
    has_objectness: bool = False
    has_offsets: Callable[[Array], bool] = lambda output: False


def find_layout(shape: Sequence[int], size: tuple[int, int]) -> Layout | None:
    """By the shape of the one output, for an input of this height and width."""
    if len(shape) != 3:
        return None
    _, rows, columns = shape
    for strides in _STRIDES:
        cells = _cells(size, strides)
        if columns == len(cells) and rows > 4:
            return Layout(partial(_without_objectness, size), rows - 4)
        if rows in (len(cells), _ANCHORS * len(cells)) and columns > 5:
            decode = partial(_with_objectness, size, cells)
            return Layout(decode, columns - 5, has_objectness=True, has_offsets=partial(_has_offsets, cells))
    if columns == 6 and rows <= _MOST_FINISHED_BOXES:
        return Layout(partial(_finished, size), None, finished=True)
    return None


def _cells(size: tuple[int, int], strides: Sequence[int]) -> NDArray[np.int64]:
    """Each one's column, row and stride."""
    grids = [(-(-size[0] // stride), -(-size[1] // stride), stride) for stride in strides]
    return np.array([(x, y, stride) for rows, columns, stride in grids for y, x in np.ndindex(rows, columns)])


def _without_objectness(size: tuple[int, int], output: Array) -> Boxes:
    """YOLOv8 and YOLO11."""
    rows = output[0].T.astype(np.float64)
    return _boxes(_in_pixels(rows[:, :4], size), rows[:, 4:])


def _with_objectness(size: tuple[int, int], cells: NDArray[np.int64], output: Array) -> Boxes:
    """YOLOv5 to v7, and YOLOX, which may leave its boxes as offsets from their cells and logarithms of their sides."""
    rows = output[0].astype(np.float64)
    centres = rows[:, :4]
    if _has_offsets(cells, output):
        sides = np.exp(centres[:, 2:].clip(max=_LARGEST_LOGARITHM))
        centres = np.hstack([centres[:, :2] + cells[:, :2], sides]) * cells[:, 2:]
    else:
        centres = _in_pixels(centres, size)
    return _boxes(centres, rows[:, 4:5] * rows[:, 5:])


def _has_offsets(cells: NDArray[np.int64], output: Array) -> bool:
    """Decoded centres go from left to right with their cells."""
    across, places = output[0, :, 0].astype(np.float64), (cells[:, 0] + 0.5) * cells[:, 2]
    return len(across) == len(cells) and (not across.std() or bool(np.corrcoef(across, places)[0, 1] < 0.8))


def _finished(size: tuple[int, int], output: Array) -> Boxes:
    """YOLOv10 and YOLO26."""
    rows = output[0].astype(np.float64)
    return np.hstack([_in_pixels(rows[:, :4], size), rows[:, 4:5], rows[:, 5:].round()])


def _in_pixels(coordinates: NDArray[np.float64], size: tuple[int, int]) -> NDArray[np.float64]:
    return coordinates * (size[::-1] * 2) if coordinates.max() <= _LARGEST_SHARE else coordinates


def _boxes(centres: NDArray[np.float64], scores: NDArray[np.float64]) -> Boxes:
    middles, halves = centres[:, :2], centres[:, 2:] / 2
    return np.column_stack([middles - halves, middles + halves, scores.max(1), scores.argmax(1)])


def without_overlaps(boxes: Boxes, most_overlap: float, most: int) -> Boxes:
    """Non-maximum suppression within each class. The surest come first."""
    left, kept = boxes[np.argsort(-boxes[:, 4], stable=True)], list[Boxes]()
    while len(left) and len(kept) < most:
        best, left = left[0], left[1:]
        kept.append(best)
        shared = (np.minimum(best[2:4], left[:, 2:4]) - np.maximum(best[:2], left[:, :2])).clip(0).prod(1)
        together = (best[2:4] - best[:2]).prod() + (left[:, 2:4] - left[:, :2]).prod(1) - shared
        left = left[(left[:, 5] != best[5]) | (shared <= most_overlap * together)]
    return np.array(kept).reshape(-1, 6)
