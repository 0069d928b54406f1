"""MNN's model files, made from a bundle's ONNX or TFLite files and kept in the user's cache."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import platformdirs

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.locks import exclusive
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.devices.process import cause_of_exit
from edgekit.deployment.engines.mnn_sources import write_numbered_copy

FILES_KEPT = 16
# MNN's own `mnnconvert` command installs packages unasked and reports usage to its vendor. This does neither.
_CONVERT = "import sys, _tools; _tools.mnnconvert(sys.argv)"


def mnn_file(source: Path, sparse: bool, is_numbered: bool = False) -> Path:
    """With `is_numbered`, its inputs are named input, input_1 and so on, in order, and its outputs alike."""
    cache = platformdirs.user_cache_path("edgekit") / "mnn"
    with exclusive(cache, wait=True), explained("cannot make MNN's model file"):
        kind = ("sparse" if sparse else "dense") + "-numbered" * is_numbered
        path = cache / f"{sha256(source)}-{metadata.version('MNN')}-{kind}.mnn"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            _convert(source.resolve(), path, sparse, is_numbered)
        path.touch()
        for stale in sorted(cache.glob("*.mnn"), key=lambda file: file.stat().st_mtime)[:-FILES_KEPT]:
            stale.unlink(missing_ok=True)
    return path


def _convert(source: Path, destination: Path, sparse: bool, is_numbered: bool) -> None:
    # The converter leaves files in its current folder, and exits with 0 even when it fails.
    with scratch_folder(destination.parent) as scratch:
        converted = scratch / "model.mnn"
        if is_numbered:
            write_numbered_copy(source, scratch / source.name)
            source = scratch / source.name
        kind = "TFLITE" if source.suffix == ".tflite" else "ONNX"
        arguments = ["-f", kind, "--modelFile", str(source), "--MNNModel", converted.name, "--bizCode", "edgekit"]
        result = subprocess.run(
            [sys.executable, "-c", _CONVERT, *arguments, *(["--detectSparseSpeedUp"] if sparse else [])],
            cwd=scratch,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        if result.returncode or not converted.exists():
            raise EdgekitError(f"MNN cannot convert {source.name}: {_cause(result)}")
        _check_whole(converted)
        converted.replace(destination)


def _check_whole(path: Path) -> None:
    """The converter ignores a full disk. A file that was cut short has no room to grow either."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(bytes(1))
        os.fsync(file.fileno())
        file.truncate(size)


def _cause(result: subprocess.CompletedProcess[str]) -> str:
    if lacking := re.search(r"NOT_SUPPORTED_OP: \[ (.*?) \]", result.stdout):
        return f"it lacks the op {lacking[1]}"
    if result.returncode < 0:
        return cause_of_exit(result.returncode, [])
    return " ".join(result.stdout.strip().splitlines()[-2:])
