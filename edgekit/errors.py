"""The errors that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgekitError(Exception):
    """A failure whose message names the cause, and needs no traceback."""


class TargetMissedError(EdgekitError):
    """The bundle was written, with the nearest result."""


def first_line(error: BaseException) -> str:
    """Libraries often raise pages of text, of which the first line says what happened."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


@contextmanager
def explained(what_failed: str) -> Iterator[None]:
    """Turn whatever a library or a user's own code raises into one EdgekitError."""
    try:
        yield
    except EdgekitError:
        raise
    except Exception as error:
        raise EdgekitError(f"{what_failed}: {first_line(error)}") from error
