"""Temporary folders."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, for files that are then renamed into place there, or else in the system's temporary folder."""
    with tempfile.TemporaryDirectory(prefix=".edgekit-" if parent else "edgekit-", dir=parent) as folder:
        yield Path(folder)
