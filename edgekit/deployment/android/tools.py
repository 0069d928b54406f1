"""Finds Android's and Java's tools, in an Android SDK or among the system's packages."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from edgekit.core.errors import EdgekitError, explained

# Where Android Studio puts it on Linux, macOS and Windows.
_STUDIO_SDKS = ("Android/Sdk", "Library/Android/sdk", "AppData/Local/Android/Sdk")
_DEBIAN_SDK = Path("/usr/lib/android-sdk")


def find_in_sdk(pattern: str) -> Path | None:
    """The match with the highest version, in the first SDK that has any."""
    named = [Path(folder) for name in ("ANDROID_HOME", "ANDROID_SDK_ROOT") if (folder := os.environ.get(name))]
    for sdk in named or [*(Path.home() / folder for folder in _STUDIO_SDKS), _DEBIAN_SDK]:
        if found := [path for path in sdk.glob(pattern) if path.is_file()]:
            return max(found, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))])
    return None


def find_tool(name: str) -> Path | None:
    java_home = [os.path.join(os.environ["JAVA_HOME"], "bin")] if os.environ.get("JAVA_HOME") else []
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *java_home])):
        return Path(found)
    files = [f"{name}.exe", f"{name}.bat"] if os.name == "nt" else [name]
    places = (find_in_sdk(f"{folder}/{file}") for folder in ("platform-tools", "build-tools/*") for file in files)
    return next(filter(None, places), None)


def run_tool(*command: str | Path) -> None:
    with explained(f"cannot run {command[0]}"):
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
    if result.returncode:
        raise EdgekitError(f"{Path(command[0]).name} failed: {' '.join((result.stderr or result.stdout).split())}")


def compile_java(javac: Path, sources: Sequence[Path], output: Path, *options: str | Path) -> None:
    """As Java 8, which is the newest that dx reads."""
    output.mkdir(parents=True, exist_ok=True)
    run_tool(javac, "-source", "8", "-target", "8", "-encoding", "UTF-8", *options, "-d", output, *sources)
