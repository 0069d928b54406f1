"""Pairs the items of two sequences, in order, for the highest sum of scores.

It is the usual dynamic programme, but only within a band of its table, so time and memory are linear. The band follows
the anchors: the items of each sequence that are expected to pair off one for one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How many columns the band reaches to each side.
REACH = 256

Numbers = NDArray[np.integer[Any]]


def align(scores: Sequence[Numbers], anchor_rows: Numbers, anchor_columns: Numbers) -> Iterator[int | None]:
    """Each row's column, or None. A score of zero is no pair, and of equally good pairs the earliest is taken."""
    if not scores:
        return
    band = _band(len(scores), len(scores[0]), anchor_rows, anchor_columns)
    # For each row in its band: the best sum from each column on, and the sum if the row takes that very column.
    table: list[tuple[Numbers, Numbers]] = []
    below, below_start = np.zeros(0, np.int32), 0
    for row, (start, end) in zip(reversed(scores), reversed(band), strict=True):
        rest = np.append(below, np.int32(0)).take(np.arange(start, end + 1) - below_start, mode="clip")
        paired = np.where(row[start:end], row[start:end] + rest[1:], -1)
        below, below_start = np.maximum.accumulate(np.maximum(paired, rest[:-1])[::-1])[::-1], start
        table.append((below, paired))
    column = 0
    for (best, paired), (start, end) in zip(reversed(table), band, strict=True):
        first = max(column, start)
        if first < end and len(found := np.flatnonzero(paired[first - start :] == best[first - start])):
            column = first + int(found[0]) + 1
            yield column - 1
        else:
            yield None


def _band(rows: int, columns: int, anchor_rows: Numbers, anchor_columns: Numbers) -> list[tuple[int, int]]:
    """Each row's first column, and the one after its last. Anchors that are left over may be anywhere, and widen it."""
    count = min(len(anchor_rows), len(anchor_columns))
    lines = [
        np.interp(np.arange(rows), [-1, *from_rows, rows], [-1, *from_columns, columns]).astype(int)
        for from_rows, from_columns in (
            (anchor_rows[:count], anchor_columns[:count]),
            (anchor_rows[len(anchor_rows) - count :], anchor_columns[len(anchor_columns) - count :]),
        )
    ]
    starts, ends = np.minimum(*lines) - REACH, np.maximum(*lines) + REACH
    return list(zip(starts.clip(0, columns).tolist(), ends.clip(0, columns).tolist(), strict=True))
