"""Keeps one user's runs of edgekit out of each other's way. The system frees a lock when its process dies."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edgekit.errors import EdgekitError, explained


def short_hash(name: object) -> str:
    return hashlib.sha256(os.fsencode(str(name))).hexdigest()[:16]


@contextmanager
def exclusive(subject: str | Path, wait: bool = False) -> Iterator[None]:
    """`subject` is a name, such as a resolved path or a phone's serial. A thread may hold its own lock again."""
    path = Path(tempfile.gettempdir(), f"edgekit-{short_hash((Path.home(), subject))}.lock")
    with explained(f"cannot lock {subject}"):
        try:
            held = FileLock(path, is_singleton=True).acquire(blocking=wait)
        except Timeout:
            raise EdgekitError(f"another run of edgekit is using {subject}; wait for it to end") from None
    with held:
        yield
