"""The errors that users see."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SMALLER_BATCHES, SMALLER_INPUT = "lower --batch-size or --input-size", "lower --input-size"
# LiteRT's converter has no build for Windows.
FULL_INSTALL = "the full install: run 'pip install .' in edgekit's folder" + ", under WSL" * (sys.platform == "win32")
# What the light install leaves out.
_FULL_INSTALL_ONLY = {
    *("ai_edge_quantizer", "litert_torch", "onnxruntime", "onnxscript", "onnxsim", "pycocoevalcap", "pycocotools"),
    *("safetensors", "scipy", "sklearn", "timm", "tomli_w", "torch", "torch_pruning", "torchvision"),
}
# C0 and C1 controls, line separators, bidirectional overrides and isolates, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Native libraries have no exception of their own for this. The last is the dynamic loader's, under `ulimit -v`.
_FAILED_ALLOCATION = re.compile(
    r"(can't|cannot|failed to|unable to) allocate (shared )?memory|std::bad_alloc|out of memory|failed to map segment",
    re.IGNORECASE,
)
_DEAD_WORKER = re.compile(r"DataLoader worker \(pid.*\) (is killed by signal: (Killed|Bus error)|exited unexpectedly)")


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal. The result is one line, and valid Unicode."""
    return _UNPRINTABLE.sub(_escape, text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _escape(match: re.Match[str]) -> str:
    # Python holds each byte of a file's name that is not UTF-8 as a surrogate from U+DC80 on.
    byte = ord(match[0]) - 0xDC00
    return f"\\x{byte:02x}" if 0x80 <= byte <= 0xFF else repr(match[0])[1:-1]


class EdgekitError(Exception):
    """A failure whose message names the cause, and needs no traceback."""

    def __str__(self) -> str:
        return printable(super().__str__())


class TargetMissedError(EdgekitError):
    """The bundle was written, with the nearest result."""


class OutOfMemoryError(EdgekitError):
    """Its message ends with what to do about it."""


def first_line(error: BaseException) -> str:
    """Libraries often raise pages of text, of which the first line says what happened."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


@contextmanager
def explained(what_failed: str) -> Iterator[None]:
    """Turn whatever a library or a user's own code raises into one EdgekitError."""
    try:
        yield
    except EdgekitError:
        raise
    except Exception as error:
        raise EdgekitError(f"{what_failed}: {_memory_shortage(error) or first_line(error)}") from error


@contextmanager
def enough_memory(remedy: str = "") -> Iterator[None]:
    """Turn running out of memory, in whichever library, into one error. It also serves as a decorator."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except Exception as error:
        if not (shortage := _memory_shortage(error)):
            raise
        cause = str(error) if isinstance(error, EdgekitError) and shortage in str(error) else shortage
        advice = f"{remedy}, or free some memory" if remedy else "close other programs, or use a larger machine"
        raise OutOfMemoryError(f"{cause}; {advice}") from error


@contextmanager
def all_installed() -> Iterator[None]:
    """Turn the lack of a package that only the full install has into one error."""
    try:
        yield
    except Exception as error:
        for cause in _causes(error):
            if (
                isinstance(cause, ModuleNotFoundError)
                and (package := str(cause.name).split(".")[0]) in _FULL_INSTALL_ONLY
            ):
                raise EdgekitError(f"{package} is not installed. This needs {FULL_INSTALL}") from error
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or error.__context__


def _memory_shortage(raised: BaseException) -> str | None:
    """In plain words, if that is behind the error."""
    for error in _causes(raised):
        text = "" if isinstance(error, EdgekitError) else str(error)
        if _DEAD_WORKER.search(text):
            return "a process that loads data was killed, most likely for lack of memory or of room in /dev/shm"
        if isinstance(error, MemoryError) or _FAILED_ALLOCATION.search(text):
            size = re.search(r"(?:allocate|buffer of size) (\d+)(?: bytes|$)", text, re.MULTILINE)
            return "out of memory" + (f" (a further {int(size[1]) / 1e6:,.0f} MB were needed)" if size else "")
    return None
