"""One checkpoint per training stage, replaced after each epoch."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import torch

from edgekit.errors import EdgekitError, explained
from edgekit.progress import say


class Checkpoints:
    """`run` describes everything that shapes the result. Resuming another run is refused."""

    def __init__(self, folder: Path, run: dict[str, Any], resume: bool) -> None:
        self._folder = folder
        self._run_file = folder / "run.json"
        self._run = json.loads(json.dumps(run))
        found = self._run_file.exists()
        if not found and folder.exists() and any(folder.iterdir()):
            raise EdgekitError(f"{folder} is needed for checkpoints but holds other files; move it")
        self._is_ours = resume and found
        if self._is_ours:
            self._check_same_run()
        elif found:
            say(f"Starting afresh, which will replace {folder}. To go on from there, stop now and add --resume.")
        elif resume:
            say(f"No checkpoint in {folder}, so starting from the beginning.")

    def load(self, stage: str) -> dict[str, Any] | None:
        path = self._folder / f"{stage}.pt"
        if not (self._is_ours and path.exists()):
            return None
        with explained(f"cannot read the checkpoint {path}; run without --resume to start again"):
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        return state

    def save(self, stage: str, state: dict[str, Any]) -> None:
        with explained(f"cannot write a checkpoint in {self._folder}"):
            if not self._is_ours:
                self.remove()
                self._folder.mkdir(parents=True, exist_ok=True)
                self._run_file.write_text(json.dumps(self._run), encoding="utf-8")
                self._is_ours = True
            partial = self._folder / f"{stage}.partial"
            with partial.open("wb") as file:
                torch.save(state, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._folder / f"{stage}.pt")

    def remove(self) -> None:
        if self._run_file.exists():
            shutil.rmtree(self._folder)

    def _check_same_run(self) -> None:
        with explained(f"cannot read {self._run_file}; run without --resume to start again"):
            earlier = json.loads(self._run_file.read_text(encoding="utf-8"))
        changes = [
            f"{key} was {earlier.get(key)} and is now {value}"
            for key, value in self._run.items()
            if earlier.get(key) != value
        ]
        if changes:
            raise EdgekitError(f"cannot resume from {self._folder}: {'; '.join(changes)}")
