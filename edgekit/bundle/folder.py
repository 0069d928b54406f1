"""Opening a bundle, and writing one so that it appears whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from edgekit.bundle.exchange import ASIDE, exchange
from edgekit.bundle.manifest import FORMAT, AnyRecord, Manifest
from edgekit.errors import EdgekitError, explained
from edgekit.locks import exclusive, short_hash

MANIFEST = "manifest.json"
MODEL_TFLITE, DENSE_TFLITE = "model.tflite", "dense.tflite"
MODEL_INT8, DENSE_INT8 = "model.int8.tflite", "dense.int8.tflite"
MODEL_ONNX, DENSE_ONNX = "model.onnx", "dense.onnx"
WEIGHTS = "weights.safetensors"
RECIPE = "recipe.toml"
SAMPLE = "sample.npz"
SEEN_CAPTIONS = "seen_captions.npy"
LARGEST_RECORD_MB = 256
# Flatbuffers and protobuf both end there.
LARGEST_MODEL_GB = 2


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def file(self, name: str) -> Path:
        """The file's path, once it is known to be the one that the manifest describes."""
        path = self.folder / name
        if name not in self.manifest.files or not path.is_file():
            raise EdgekitError(f"the bundle {self.folder} has no {name}")
        if sha256(path) != self.manifest.files[name]:
            raise EdgekitError(f"{path} is damaged or was changed: its SHA-256 is not the manifest's")
        return path

    def sample(self) -> dict[str, NDArray[np.float32]]:
        """A channel-last input, and under each model file's name its output."""
        with np.load(self.file(SAMPLE)) as arrays:
            return dict(arrays)


def step_file(encoder_file: str) -> str:
    """ONNX and MNN hold one graph in a file, so a captioner's step has one beside its encoder's."""
    return encoder_file.replace(".", ".step.", 1)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_bundle(folder: Path) -> Bundle:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"is not a bundle: it has no {MANIFEST}" if folder.exists() else "does not exist"
        raise EdgekitError(f"{folder} {problem}")
    return Bundle(folder, read_json_record(path, Manifest, FORMAT))


def read_json_record(path: Path, kind: type[AnyRecord], newest_format: int) -> AnyRecord:
    with explained(f"cannot read {path} as a {kind.__name__.lower()}"):
        if path.stat().st_size > LARGEST_RECORD_MB << 20:
            raise ValueError(f"it is larger than {LARGEST_RECORD_MB} MB")
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > newest_format:
            raise EdgekitError(
                f"{path} has format {fields['format']}, and this edgekit reads {newest_format}; upgrade it"
            )
        try:
            return kind.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}") from error


def check_destination(folder: Path) -> None:
    """Fail now, and not after training, if no bundle can be written there."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        try:
            open_bundle(folder)
        except EdgekitError as error:
            raise EdgekitError(f"will not replace {folder}, which is not a readable bundle; choose another") from error
    if Path.cwd().is_relative_to(folder) or folder.is_mount():
        raise EdgekitError(f"a bundle replaces its whole folder, and {folder} is in use; name a new folder inside it")
    with explained(f"cannot write in {folder.parent}"):
        tempfile.TemporaryFile(dir=next(parent for parent in folder.parents if parent.exists())).close()


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """An empty folder on the destination's file system, to fill and then `publish`."""
    destination = destination.resolve()
    parent, prefix = destination.parent, f".edgekit-{short_hash(destination.name)}-"
    with exclusive(destination), ExitStack() as stack:
        with explained(f"cannot write in {parent}"):
            parent.mkdir(parents=True, exist_ok=True)
            # What a killed run left, unless that may hold the only copy of the last bundle.
            for stale in parent.glob(f"{prefix}*"):
                if destination.exists() or not (stale / ASIDE).exists():
                    shutil.rmtree(stale, ignore_errors=True)
            staged = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix, dir=parent)), "bundle")
            staged.mkdir()
        yield staged


def publish(staged: Path, manifest: Manifest, destination: Path) -> Bundle:
    """Seal the staged files with a manifest, and move them into place."""
    check_destination(destination)
    with explained(f"cannot write the bundle {destination}"):
        sealed = manifest.model_copy(update={"files": {path.name: sha256(path) for path in sorted(staged.iterdir())}})
        (staged / MANIFEST).write_text(sealed.model_dump_json(indent=2) + "\n", encoding="utf-8")
        for path in staged.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        _swap_in(staged, destination.resolve())
    return Bundle(destination, sealed)


def _swap_in(staged: Path, destination: Path) -> None:
    if not (destination / MANIFEST).exists():
        staged.replace(destination)
        return
    # Files that users keep in a bundle are theirs, and stay.
    replaced = {*open_bundle(destination).manifest.files, *os.listdir(staged)}
    shutil.copytree(
        destination,
        staged,
        symlinks=True,
        ignore=lambda folder, names: replaced if Path(folder) == destination else (),
        dirs_exist_ok=True,
    )
    exchange(staged, destination)
