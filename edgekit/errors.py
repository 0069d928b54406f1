"""The errors that users see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# C0 and C1 controls, line separators, bidirectional overrides and isolates, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal. The result is one line, and valid Unicode."""
    return _UNPRINTABLE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    # Python holds each byte of a file's name that is not UTF-8 as a surrogate from U+DC80 on.
    byte = ord(match[0]) - 0xDC00
    return f"\\x{byte:02x}" if 0x80 <= byte <= 0xFF else repr(match[0])[1:-1]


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
