"""One model in one engine's process, driven through the line protocol of runtime/bench/runner/serve.h."""

import contextlib
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.scratch import scratch_folder

_SECONDS_TO_EXIT = 10
# A phone's numbers, which need not be this computer's.
_SIGNALS = {
    4: "Illegal instruction",
    6: "Aborted",
    7: "Bus error",
    9: "Killed",
    11: "Segmentation fault",
    15: "Terminated",
}


class Event(TypedDict):
    source: str
    index: int
    name: str
    ms: float


class Partition(TypedDict):
    source: str
    nodes: list[int]


class Verdict(TypedDict):
    node: int
    host: int
    kernel: NotRequired[str]
    reason: NotRequired[str]
    key: NotRequired[str]
    tiling: NotRequired[str]


class Placement(TypedDict):
    plan: list[Partition]
    verdicts: list[Verdict]
    gpu: NotRequired[dict[str, Any]]
    gpu_fallback: NotRequired[str]


class EngineProcess:
    def __init__(self, command: Sequence[str | Path]) -> None:
        self._scratch = contextlib.ExitStack()
        folder = self._scratch.enter_context(scratch_folder())
        self._tensors, self._log = folder / "tensors", folder / "log"
        with explained(f"cannot start {command[0]}"), self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def placement(self) -> Placement:
        placement: Placement = self._ask("describe")
        return placement

    def select(self, signatures: Sequence[str], threshold: float) -> None:
        self._ask(f"select {threshold} {' '.join(signatures)}")

    def run(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Every output as float32 values, flat and end to end. Later runs use the same inputs."""
        self._tensors.write_bytes(b"".join(array.tobytes() for array in inputs))
        self._ask(f"input {self._tensors}")
        self._ask(f"output {self._tensors}")
        return np.fromfile(self._tensors, np.float32)

    def time(self, runs: int) -> list[float]:
        milliseconds: list[float] = self._ask(f"time {runs}")
        return milliseconds

    def stages(self) -> dict[str, Any]:
        stages: dict[str, Any] = self._ask("stages")
        return stages

    def level(self) -> int:
        return int(self._ask("level"))

    def costs(self) -> dict[str, float]:
        costs: dict[str, float] = self._ask("costs")
        return costs

    def profile(self, runs: int) -> list[list[Event]]:
        events: list[list[Event]] = self._ask(f"profile {runs}")
        return events

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_SECONDS_TO_EXIT)
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
        self._scratch.close()

    def _ask(self, request: str) -> Any:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
        answer = self._process.stdout.readline()
        if not answer.endswith(b"\n"):
            raise EdgekitError(cause_of_exit(self._process.wait(), self._log.read_text(errors="replace").splitlines()))
        return json.loads(answer)


def cause_of_exit(status: int, log: Sequence[str]) -> str:
    """`status` is negative for a signal."""
    if status < 0:
        return f"it crashed ({_SIGNALS.get(-status, f'signal {-status}')})"
    lines = [line for line in log if not line.startswith(("INFO", "WARNING", "VERBOSE"))]
    # The runner says what failed, and LiteRT's first error says why.
    details = [line for line in lines[:-1] if line.startswith("ERROR")]
    return "; ".join(lines[-1:] + details[:1]) or f"its process exited with status {status}"
