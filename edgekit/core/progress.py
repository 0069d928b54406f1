"""Progress, on stderr: a live bar in a terminal, and a line now and then in a log."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

from edgekit.core.errors import printable, printable_lines

Item = TypeVar("Item")

_SECONDS_BETWEEN_LOG_LINES = 30


def is_speaker() -> bool:
    """Of torchrun's processes, only the first is."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0"


def say(message: str) -> None:
    if is_speaker():
        tqdm.write(printable_lines(message), file=sys.stderr)


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    is_live = sys.stderr.isatty() and is_speaker()
    return tqdm(items, desc=printable(description), leave=False) if is_live else _logged(items, description)


def _logged(items: Iterable[Item], description: str) -> Iterator[Item]:
    total = f"/{len(items)}" if isinstance(items, Sized) else ""
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            say(f"{description}: {done}{total}")
            last_line = time.monotonic()
        yield item
