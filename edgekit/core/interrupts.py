"""Ends a command on Ctrl-C, SIGTERM or SIGHUP with a KeyboardInterrupt, so that it cleans up on its way out.

An exception that is raised at just any moment does harm: in a library's import it can abort the process, and in a
clean-up it leaves the rest undone. Libraries also swallow it. So a timer tries again until it has got through.
The command loads this first, so it imports little.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_SECONDS_BETWEEN_TRIES = 0.05
# For an import to end, or the handling of another error.
_MOST_SECONDS_TO_WAIT = 1
_STDERR = 2

# An item for each block that is open, since threads share them.
_protected: list[None] = []
_removals: list[Callable[[], None]] = []
_received: list[int] = []


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A command stops only after this short block."""
    _protected.append(None)
    try:
        yield
    finally:
        _protected.pop()


@contextmanager
def finally_removing(remove: Callable[[], None]) -> Iterator[None]:
    """Calls `remove` after the block, and also if the command has to exit from within a long import."""
    _removals.append(remove)
    try:
        yield
    finally:
        with uninterrupted():
            _removals.remove(remove)
            remove()


def was_signalled() -> bool:
    return bool(_received)


def exit_status() -> int:
    """Ctrl-C is a failure like any other. For the other signals it is what a shell shows when they kill."""
    return 128 + _received[0] if _received and _received[0] != signal.SIGINT else 1


def message(advice: str = "") -> str:
    cause = "" if exit_status() == 1 else f" by {signal.Signals(_received[0]).name}"
    return f"Interrupted{cause}. Nothing was lost; run the command again{advice}."


@contextmanager
def stopping_on_signals(may_exit: bool = False) -> Iterator[None]:
    """Leaves alone a signal that is ignored, as under nohup, or that already has a handler.

    `may_exit` is for a process that does nothing but run the command.
    """
    wanted = os.name == "posix" and threading.current_thread() is threading.main_thread()
    found = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)} if wanted else {}
    taken = {number: old for number, old in found.items() if old in (signal.SIG_DFL, signal.default_int_handler)}
    if not taken:
        yield
        return
    stopper, alarm, hook = _Stopper(may_exit), signal.getsignal(signal.SIGALRM), sys.unraisablehook
    try:
        for number in taken:
            signal.signal(number, stopper.on_signal)
        yield
    finally:
        stopper.close()
        if _received:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, alarm)
            sys.unraisablehook = hook
            _received.clear()
        for number, old in taken.items():
            # Python's own handler would print a traceback while the process ends.
            signal.signal(number, signal.SIG_DFL if may_exit else old)


class _Stopper:
    def __init__(self, may_exit: bool) -> None:
        self._process, self._deadline, self._is_closed = os.getpid(), float("inf"), False
        # A copy, since the real one is shut while libraries are kept quiet.
        self._stderr = os.dup(_STDERR) if may_exit and sys.stderr else None

    def close(self) -> None:
        self._is_closed = True

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        is_forked = os.getpid() != self._process
        if number == signal.SIGINT and (is_forked or _received):
            raise KeyboardInterrupt
        if is_forked:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # A closing terminal, `timeout` and torchrun each send theirs twice.
        if _received or self._is_closed:
            return
        _received.append(number)
        self._deadline = time.monotonic() + _MOST_SECONDS_TO_WAIT
        sys.unraisablehook = lambda _: None
        signal.signal(signal.SIGALRM, self._try_to_stop)
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_TRIES, _SECONDS_BETWEEN_TRIES)
        self._try_to_stop(number, frame)

    def _try_to_stop(self, number: int, frame: FrameType | None) -> None:
        if self._is_closed or _protected:
            return
        is_importing, is_late = _is_importing(frame), time.monotonic() > self._deadline
        if is_importing and (is_late or not _removals):
            self._exit_if_allowed()
        if is_late or not (is_importing or sys.exception()):
            self._deadline = float("inf")
            raise KeyboardInterrupt

    def _exit_if_allowed(self) -> None:
        if self._stderr is None:
            return
        self.close()
        for remove in _removals[::-1]:
            remove()
        with suppress(OSError):
            os.write(self._stderr, f"Error: {message()}\n".encode())
        os._exit(exit_status())


def _is_importing(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_filename != "<frozen importlib._bootstrap>":
        frame = frame.f_back
    return frame is not None
