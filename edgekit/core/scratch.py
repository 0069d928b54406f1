"""Temporary folders, and files that appear whole or not at all.

Beside each folder lies a file that its run keeps locked, made before the folder and removed after it. One that
nobody has locked marks what a killed run left, which the next run removes.
"""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from edgekit.core.interrupts import finally_removing, uninterrupted

# The files of `locks.exclusive` have such names too, and no folder.
_LOCK_NAME = re.compile(r"\.?edgekit-[0-9a-f]{16}\.lock")


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, for files that are then renamed into place there, or else in the system's temporary folder."""
    system = Path(tempfile.gettempdir())
    place = parent.resolve(strict=True) if parent else system
    for searched in {system, place}:
        _remove_leftovers(searched)
    lock = place / f"{'.' if parent else ''}edgekit-{secrets.token_hex(8)}.lock"
    with ExitStack() as stack:
        with uninterrupted():
            # Where the file system has no locks, no other run can take this one either.
            with suppress(OSError):
                stack.enter_context(FileLock(lock, thread_local=False))
            stack.enter_context(finally_removing(lambda: _remove(lock)))
            _folder_of(lock).mkdir(0o700)
        yield _folder_of(lock)


@contextmanager
def whole_file(destination: Path) -> Iterator[Path]:
    """A path to write to, which takes the destination's place if the block succeeds. Its folder is made if need be."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(destination.parent) as scratch:
        yield (draft := scratch / destination.name)
        flush_to_disk(draft)
        draft.replace(destination)


def flush_to_disk(path: Path) -> None:
    """Some file systems tell only now that they are full."""
    # Windows flushes only a file that is open for writing.
    with path.open("r+b" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())


def _folder_of(lock: Path) -> Path:
    return lock.with_suffix(".tmp")


def _remove(lock: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(_folder_of(lock), ignore_errors=True)
        if not _folder_of(lock).exists():
            lock.unlink()


def _remove_leftovers(place: Path) -> None:
    with suppress(OSError):
        for lock in [place / name for name in os.listdir(place) if _LOCK_NAME.fullmatch(name)]:
            # A live run's lock gives a TimeoutError, which is an OSError.
            with suppress(OSError):
                if _is_ours(lock) and (not _folder_of(lock).exists() or _is_ours(_folder_of(lock))):
                    with FileLock(lock, blocking=False):
                        _remove(lock)


def _is_ours(path: Path) -> bool:
    return not path.is_symlink() and (os.name != "posix" or path.stat().st_uid == os.geteuid())
