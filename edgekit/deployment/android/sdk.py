"""Writes what users put in their own apps: AARs, a Maven repository, the C library, and a model's class."""

import json
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError
from edgekit.core.scratch import scratch_folder, whole_file
from edgekit.deployment.android.aars import MAIN, build_aars, maven_files
from edgekit.deployment.android.tools import find_tool
from edgekit.runtime import DELEGATE, HEADER, JNI, TARGET_OF_ABI, built

# Has the hash of each file as it was written, so that one which the user has changed is never replaced.
INDEX = "edgekit-sdk.json"


def write_sdk(folder: Path, model_files: Mapping[str, Path | str]) -> list[Path]:
    """`model_files` has a file to copy or a text for each place in the folder `model`."""
    if not (javac := find_tool("javac")):
        raise EdgekitError("writing the AAR needs javac: install a JDK, or set JAVA_HOME to Android Studio's")
    written = _read_index(folder / INDEX)
    with scratch_folder() as scratch, ExitStack() as drafts:
        aars = build_aars(javac, scratch)
        contents: dict[str, Path | str] = {f"{MAIN}.aar": aars[MAIN], f"include/{HEADER.name}": HEADER}
        contents |= {f"lib/{abi}/{DELEGATE}": built(target) / DELEGATE for abi, target in TARGET_OF_ABI.items()}
        contents |= {f"{artifact}.aar": aar for artifact, aar in aars.items()}
        contents |= {f"maven/{name}": content for name, content in maven_files(aars).items()}
        contents |= {f"model/{name}": content for name, content in model_files.items()}
        sources = {name: _as_file(of, scratch / str(number)) for number, (name, of) in enumerate(contents.items())}
        hashes = {name: sha256(source) for name, source in sources.items()}
        for name, new in hashes.items():
            _check_replaceable(folder / name, {new, written.get(name, new)})
        index = _as_file(json.dumps(written | hashes, indent=2) + "\n", scratch / INDEX)
        # None takes its place until all are written.
        for name, source in {INDEX: index, **sources}.items():
            shutil.copyfile(source, drafts.enter_context(whole_file(folder / name)))
    return [folder / name for name in sources]


def _as_file(content: Path | str, spare: Path) -> Path:
    if isinstance(content, Path):
        return content
    spare.write_text(content, encoding="utf-8", newline="\n")
    return spare


def _read_index(path: Path) -> dict[str, str]:
    try:
        hashes = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        hashes = None
    if not (isinstance(hashes, dict) and all(isinstance(digest, str) for digest in hashes.values())):
        raise _not_ours(path)
    return hashes


def _check_replaceable(path: Path, hashes: set[str]) -> None:
    if not path.exists() or (path.is_file() and (not path.stat().st_size or sha256(path) in hashes)):
        return
    # The first release wrote these three, and no index.
    entry_point = "tflite_plugin_create_delegate"
    mark = {f"{MAIN}.aar": JNI, HEADER.name: entry_point, DELEGATE: entry_point}.get(path.name)
    if not (mark and path.is_file() and mark.encode() in path.read_bytes()):
        raise _not_ours(path)


def _not_ours(path: Path) -> EdgekitError:
    return EdgekitError(
        f"will not replace {path}, which is not as edgekit's SDK wrote it; move it, or choose another folder"
    )
