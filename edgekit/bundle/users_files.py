"""The files in a bundle's folder that are not the bundle's."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from edgekit.core.progress import say

_FROM_FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|\.localized|Icon\r|(eh)?thumbs\.db|desktop\.ini|\.directory", re.I)
_LOG = re.compile(r"(.*[._ -])?logs?\d*([._ -].*)?\.txt|(.*\.)?(log|out|err|stdout|stderr)")
_STDOUT, _STDERR = 1, 2


def is_as_good_as_empty(folder: Path) -> bool:
    """It holds only what a file manager leaves, and logs: of this run, or of one that failed."""
    return all(_FROM_FILE_MANAGERS.fullmatch(path.name) or _is_log(path) for path in folder.iterdir())


def _is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    status = path.stat()
    for stream in (_STDOUT, _STDERR):
        with suppress(OSError):
            if os.path.samestat(status, os.fstat(stream)):
                return True
    # One that `tee` has just made is still empty.
    return not status.st_size or bool(_LOG.fullmatch(path.name.lower()))


def set_aside(path: Path) -> None:
    numbers = itertools.chain([""], map(str, itertools.count(2)))
    names = (path.with_stem(f"{path.stem}.yours{number}") for number in numbers)
    path.rename(free := next(name for name in names if not os.path.lexists(name)))
    say(f"warning: the bundle needs the name {path.name}, so your own file is now {free}")
