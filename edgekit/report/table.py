"""Plain-text tables, which are never cut to a terminal's width."""

from collections.abc import Collection, Sequence

from tabulate import tabulate


def table(headers: Sequence[str], rows: Sequence[Sequence[str] | str], numbers: Collection[int]) -> str:
    """`numbers` are the columns to align right."""
    alignments = ["right" if column in numbers else "left" for column in range(len(headers))]
    return tabulate(rows, headers, colalign=alignments if rows else None, disable_numparse=True)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
