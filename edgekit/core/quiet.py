"""Keeps libraries' chatter, including that of their native code, away from results and progress."""

import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from edgekit.core.interrupts import uninterrupted

_STDOUT, _STDERR = 1, 2
VERBOSE = threading.Event()


@contextmanager
def quiet() -> Iterator[None]:
    if VERBOSE.is_set():
        with redirect_stdout(sys.stderr):
            yield
        return
    _flush()
    saved = {stream: os.dup(stream) for stream in (_STDOUT, _STDERR)}
    try:
        with open(os.devnull, "wb") as nowhere, warnings.catch_warnings(action="ignore"):
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield
    finally:
        with uninterrupted():
            _flush()
            for stream, original in saved.items():
                os.dup2(original, stream)
                os.close(original)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
