"""One checkpoint per training stage, replaced after each epoch."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import torch

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.training import ranks

_PARTIAL = "next.partial"
_RUN = "run.json"


def earlier_run(folder: Path) -> dict[str, Any] | None:
    """The description of the run whose checkpoints are there."""
    if not (folder / _RUN).exists():
        return None
    with explained(f"cannot read {folder / _RUN}; run without --resume to start again"):
        return dict(json.loads((folder / _RUN).read_text(encoding="utf-8")))


class Checkpoints:
    """`run` describes everything that shapes the result. Resuming another run is refused."""

    def __init__(self, folder: Path, run: dict[str, Any], resume: bool) -> None:
        self._folder, self._section = folder, ""
        self._run_file = folder / _RUN
        self._run = json.loads(json.dumps(run))
        self._is_ours = ranks.from_leader(lambda: self._look(resume))

    def _look(self, resume: bool) -> bool:
        """Whether there is a run to go on from."""
        folder, found = self._folder, self._run_file.exists()
        if not found and folder.exists() and any(folder.glob("*.pt")):
            raise EdgekitError(f"{folder} is needed for checkpoints but holds other .pt files; move it")
        if resume and found:
            self._check_same_run()
        elif found:
            say(f"Starting afresh, which will replace {folder}. To go on from there, stop now and add --resume.")
        elif resume:
            say(f"No checkpoint in {folder}, so starting from the beginning.")
        return resume and found

    def load(self, stage: str) -> dict[str, Any] | None:
        return ranks.from_leader(lambda: self._read(stage))

    def _read(self, stage: str) -> dict[str, Any] | None:
        path = self._folder / f"{self._section}{stage}.pt"
        if not (self._is_ours and path.exists()):
            return None
        with explained(f"cannot read the checkpoint {path}; run without --resume to start again"):
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        return state

    def save(self, stage: str, state: dict[str, Any]) -> None:
        if not ranks.is_leader():
            return
        with explained(f"cannot write a checkpoint in {self._folder}"):
            if not self._is_ours:
                self.remove()
                self._folder.mkdir(parents=True, exist_ok=True)
                with self._replacing(self._run_file) as file:
                    file.write(json.dumps(self._run).encode())
                self._is_ours = True
            # Writing to a file itself, torch hides a full disk behind an error of its own.
            torch.save(state, content := io.BytesIO())
            with self._replacing(self._folder / f"{self._section}{stage}.pt") as file:
                file.write(content.getbuffer())

    def remembered(self, name: str, measure: Callable[[], Any]) -> Any:
        """For plain values that would come out differently a second time."""
        if (saved := self.load(name)) is None:
            self.save(name, saved := {"value": ranks.from_leader(measure)})
        return saved["value"]

    @contextmanager
    def section(self, name: str) -> Iterator[None]:
        """For stages that run more than once."""
        self._section = f"{name} "
        try:
            yield
        finally:
            self._section = ""

    def remove(self) -> None:
        if self._run_file.exists():
            # The run's description goes last, since it marks the folder as edgekit's.
            for path in self._folder.glob("*.pt"):
                path.unlink()
            (self._folder / _PARTIAL).unlink(missing_ok=True)
            self._run_file.unlink()
            # A user's own files keep it there.
            with suppress(OSError):
                self._folder.rmdir()

    @contextmanager
    def _replacing(self, path: Path) -> Iterator[BinaryIO]:
        partial = self._folder / _PARTIAL
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _check_same_run(self) -> None:
        earlier = earlier_run(self._folder) or {}
        changes = [
            f"{key} was {earlier.get(key)} and is now {value}"
            for key, value in self._run.items()
            if earlier.get(key) != value
        ]
        if changes:
            raise EdgekitError(f"cannot resume from {self._folder}: {'; '.join(changes)}")
