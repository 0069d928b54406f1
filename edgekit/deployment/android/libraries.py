"""The native libraries that a phone needs, for its ABI."""

import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.locks import exclusive
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.android.mnn_release import MNN, MNN_COMPANION, cached_mnn
from edgekit.runtime import DELEGATE, JNI, RUNNER, TARGET_OF_ABI, built

# An APK's files are unpacked only if they are named like libraries.
RUNNER_AS_LIBRARY = "libedgekit_runner.so"
LITERT = "liblitert-lm.so"
LITERT_VERSION = "0.18.1"
LITERT_SHA256 = {
    "arm64-v8a": "704b891fe25e9a526af717682e33b8f6310355be9e566821e2530499bffb1cc9",
    "x86_64": "0ee82be5fa62e57975f4ab974cce24d7b5a8b8fcaf820ee040ed93c667a72479",
}
_ELF_MACHINES = {"arm64-v8a": 183, "x86_64": 62}


@dataclass(frozen=True)
class LibraryChoice:
    """Users' own libraries. `runtime` is a folder with another build of edgekit's."""

    litert: Path | None = None
    mnn: Path | None = None
    runtime: Path | None = None

    def __post_init__(self) -> None:
        for path in (self.litert, self.mnn, self.runtime):
            if path is not None and not path.exists():
                raise EdgekitError(f"{path} does not exist")

    def files(self, abi: str) -> dict[str, Path]:
        """By their names on the phone. MNN is not among them."""
        runtime = self.runtime or built(TARGET_OF_ABI[abi])
        files = {RUNNER_AS_LIBRARY: runtime / RUNNER, DELEGATE: runtime / DELEGATE, JNI: runtime / JNI}
        files[LITERT] = self.litert or cached_litert(abi)
        for path in files.values():
            if not _is_built_for(path, abi):
                raise EdgekitError(f"{path} is not a binary for {abi}, which the phone runs")
        return files

    def files_with_mnn(self, abi: str) -> tuple[dict[str, Path], str | None]:
        """And why MNN is missing, which costs only its columns."""
        files = self.files(abi)
        try:
            return files | _mnn_files(self.mnn or cached_mnn(abi), abi), None
        except EdgekitError as error:
            return files, str(error)


def _mnn_files(place: Path, abi: str) -> dict[str, Path]:
    # The official zip has a folder for each ABI.
    for path in sorted(place.rglob(MNN)) if place.is_dir() else [place]:
        if _is_built_for(path, abi):
            companion = path.with_name(MNN_COMPANION)
            return {MNN: path} | ({MNN_COMPANION: companion} if companion.exists() else {})
    raise EdgekitError(f"--mnn-lib names {place}, which has no {MNN} for {abi}")


def _is_built_for(path: Path, abi: str) -> bool:
    with explained(f"cannot read {path}"), path.open("rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and int.from_bytes(header[18:], "little") == _ELF_MACHINES[abi]


def cached_litert(abi: str) -> Path:
    """Google's Android build of LiteRT, from its litert-lm-api wheel."""
    path = platformdirs.user_cache_path("edgekit") / "litert" / LITERT_VERSION / abi / LITERT
    with (
        exclusive(path, wait=True),
        explained("cannot download LiteRT for Android (--litert-lib names a copy of your own)"),
    ):
        if not path.exists() or sha256(path) != LITERT_SHA256[abi]:
            say(f"downloading LiteRT for {abi}")
            path.parent.mkdir(parents=True, exist_ok=True)
            _download_litert(abi, path)
    return path


def _download_litert(abi: str, destination: Path) -> None:
    # pip, so that the user's own index and proxy settings hold.
    with scratch_folder(destination.parent) as scratch:
        wheel = ["--no-deps", "--only-binary", ":all:", "--platform", f"android_23_{abi.replace('-', '_')}"]
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--dest",
            str(scratch),
            *wheel,
            f"litert-lm-api=={LITERT_VERSION}",
        ]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if result.returncode:
            raise OSError(next((line for line in result.stderr.splitlines() if "ERROR" in line), result.stderr))
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as archive:
            library = Path(archive.extract(f"litert_lm/{LITERT}", scratch))
        if sha256(library) != LITERT_SHA256[abi]:
            raise OSError("the file's SHA-256 is not the pinned one")
        library.replace(destination)
