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

from edgekit.bundle.manifest import FORMAT, Manifest
from edgekit.bundle.users_files import is_as_good_as_empty, set_aside
from edgekit.core.errors import EdgekitError, explained, printable
from edgekit.core.interrupts import uninterrupted
from edgekit.core.locks import exclusive
from edgekit.core.records import AnyRecord
from edgekit.core.scratch import flush_to_disk, scratch_folder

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
_INCOMING = ".edgekit-incoming"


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


def float_tflite(name: str) -> str:
    """A bundle's other model files compute what one of its two float TFLite files does."""
    return MODEL_TFLITE if name.startswith("model.") else DENSE_TFLITE


def step_file(encoder_file: str) -> str:
    """ONNX and MNN hold one graph in a file, so a captioner's step has one beside its encoder's."""
    return encoder_file.replace(".", ".step.", 1)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_bundle(folder: Path) -> Bundle:
    _finish_replacing(folder)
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
    # A link may loop.
    with explained(f"cannot write in {folder}"):
        folder = folder.resolve()
    _finish_replacing(folder)
    if folder.exists() and not (folder.is_dir() and is_as_good_as_empty(folder)):
        try:
            open_bundle(folder)
        except EdgekitError as error:
            raise EdgekitError(f"will not replace {folder}, which is not a readable bundle; choose another") from error
    if folder.is_mount():
        raise EdgekitError(f"a bundle is made beside its folder, and {folder} is a mount point; name one inside it")
    for place in (folder.parent, folder):
        with explained(f"cannot write in {place}"):
            tempfile.TemporaryFile(dir=next(path for path in (place, *place.parents) if path.exists())).close()


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """An empty folder on the destination's file system, to fill and then `publish`."""
    destination = destination.resolve()
    with exclusive(destination), ExitStack() as stack:
        _finish_replacing(destination)
        with explained(f"cannot write in {destination.parent}"):
            destination.parent.mkdir(parents=True, exist_ok=True)
            staged = stack.enter_context(scratch_folder(destination.parent)) / "bundle"
            staged.mkdir()
        yield staged


def publish(staged: Path, manifest: Manifest, destination: Path) -> Bundle:
    """Seal the staged files with a manifest, and move them into place.

    A folder that exists stays, so the user's files in it are never touched. One rename puts the whole new bundle
    inside it. From then on, whichever run next opens the folder can finish the job.
    """
    folder = destination.resolve()
    with explained(f"cannot write the bundle {destination}"):
        hashes = {path.name: sha256(path) for path in sorted(staged.iterdir())}
        # The model's file may have a name that is not UTF-8.
        settings = {key: printable(of) if isinstance(of, str) else of for key, of in manifest.settings.items()}
        sealed = manifest.model_copy(update={"files": hashes, "settings": settings})
        (staged / MANIFEST).write_text(sealed.model_dump_json(indent=2) + "\n", encoding="utf-8")
        for path in staged.iterdir():
            flush_to_disk(path)
        with uninterrupted():
            staged.rename(folder / _INCOMING if folder.exists() else folder)
            _finish_replacing(folder)
    return Bundle(destination, sealed)


def _finish_replacing(folder: Path) -> None:
    incoming = folder / _INCOMING
    if not os.path.isdir(incoming) or incoming.is_symlink():
        return
    with exclusive(folder.resolve()), uninterrupted(), explained(f"cannot move the new bundle out of {incoming}"):
        if (incoming / MANIFEST).exists():
            _move_in(incoming, folder)
        shutil.rmtree(incoming, ignore_errors=True)


def _move_in(incoming: Path, folder: Path) -> None:
    """It can start again after any step, since the manifest goes last."""
    new = read_json_record(incoming / MANIFEST, Manifest, FORMAT).files
    try:
        old = read_json_record(folder / MANIFEST, Manifest, FORMAT).files | {MANIFEST: sha256(folder / MANIFEST)}
    except EdgekitError:
        old = {}
    arriving = [name for name in (*new, MANIFEST) if (incoming / name).exists()]
    outdated = old.keys() - {*new, MANIFEST}
    # A file that the user has changed is theirs. Reading takes time, so it comes before anything moves.
    present = [name for name in {*arriving, *outdated} if name in old and (folder / name).is_file()]
    unchanged = {name for name in present if sha256(folder / name) == old[name]}
    for name in outdated & unchanged:
        (folder / name).unlink()
    for name in arriving:
        if name not in unchanged and os.path.lexists(folder / name):
            set_aside(folder / name)
        (incoming / name).replace(folder / name)
