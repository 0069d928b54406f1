"""Keeps one user's runs of edgekit out of each other's way. The system frees a lock when its process dies."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.interrupts import finally_removing

# A run that looks for leftovers holds each free lock for a moment.
_SECONDS_TO_TRY = 0.5


def short_hash(name: object) -> str:
    return hashlib.sha256(os.fsencode(str(name))).hexdigest()[:16]


@contextmanager
def exclusive(subject: str | Path, wait: bool = False) -> Iterator[None]:
    """`subject` is a name, such as a resolved path or a phone's serial. A thread may hold its own lock again."""
    path = Path(tempfile.gettempdir(), f"edgekit-{short_hash((Path.home(), subject))}.lock")
    with ExitStack() as stack:
        with explained(f"cannot lock {subject}"):
            lock = FileLock(path, is_singleton=True)
            try:
                stack.enter_context(lock.acquire(timeout=-1 if wait else _SECONDS_TO_TRY))
            except Timeout:
                raise EdgekitError(f"another run of edgekit is using {subject}; wait for it to end") from None

        def remove() -> None:
            """While it is held, so that a run which is waiting for it notices, and makes a new file."""
            if is_outermost:
                with suppress(OSError):
                    path.unlink()

        is_outermost = lock.lock_counter == 1
        with finally_removing(remove):
            yield
