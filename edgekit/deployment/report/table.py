"""Plain-text tables, which are never cut to a terminal's width."""

from collections.abc import Collection, Sequence

from tabulate import tabulate

from edgekit.core.errors import printable


def table(headers: Sequence[str], rows: Sequence[Sequence[str] | str], numbers: Collection[int]) -> str:
    """`numbers` are the columns to align right."""
    alignments = ["right" if column in numbers else "left" for column in range(len(headers))]
    cells = [row if isinstance(row, str) else [*map(printable, row)] for row in rows]
    return tabulate(cells, [*map(printable, headers)], colalign=alignments if rows else None, disable_numparse=True)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
