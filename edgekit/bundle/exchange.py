"""Swaps two folders."""

import ctypes
import os
import sys
from pathlib import Path

ASIDE = "earlier"
_CURRENT_FOLDER, _EXCHANGE = -100, 2


def exchange(first: Path, second: Path) -> None:
    """In one step on Linux's usual file systems. Elsewhere, `second` lies beside `first` between two renames."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename and rename(_CURRENT_FOLDER, os.fsencode(first), _CURRENT_FOLDER, os.fsencode(second), _EXCHANGE) == 0:
        return
    aside = first.with_name(ASIDE)
    try:
        second.rename(aside)
        first.rename(second)
    finally:
        if not second.exists():
            aside.rename(second)
