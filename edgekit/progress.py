"""Progress, on stderr: a live bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_SECONDS_BETWEEN_LOG_LINES = 30


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    return tqdm(items, desc=description, leave=False) if sys.stderr.isatty() else _logged(items, description)


def _logged(items: Iterable[Item], description: str) -> Iterator[Item]:
    total = f"/{len(items)}" if isinstance(items, Sized) else ""
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            say(f"{description}: {done}{total}")
            last_line = time.monotonic()
        yield item
