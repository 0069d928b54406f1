"""The programs and libraries that an estimate needs. Each is made once, and kept in the user's cache."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.android.libraries import LITERT_VERSION
from edgekit.deployment.devices.host import litert_library
from edgekit.runtime.build import WARNINGS
from edgekit.runtime.toolchains import zig

HERE = Path(__file__).parent
CACHE = platformdirs.user_cache_path("edgekit") / "estimate"


def digest(*parts: object) -> str:
    """A path stands for its file's content."""
    hashes = (hashlib.sha256(part.read_bytes() if isinstance(part, Path) else repr(part).encode()) for part in parts)
    return hashlib.sha256(b"".join(each.digest() for each in hashes)).hexdigest()[:16]


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Where to make `path`, so that an interrupted run leaves none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


def program(name: str, package: str) -> str:
    if not shutil.which(name):
        raise EdgekitError(f"{name} is missing (Debian: {package})")
    return name


def plugin() -> Path:
    source = HERE / "count_loops.c"
    path = CACHE / f"count-loops-{digest(source)}.so"
    if not path.exists():
        with staged(path) as output:
            zig("cc", "-std=gnu23", "-O2", "-shared", "-fPIC", *WARNINGS, source, "-o", output)
    return path


@cache
def runtime(tree: Path, machine: str) -> Path:
    """The folder of the delegate and the runner, built from a checkout as it is now."""
    sources = [path for path in (tree / "edgekit/runtime").rglob("*") if path.suffix in (".c", ".h", ".cl", ".py")]
    if not sources:
        raise EdgekitError(f"{tree} is not a checkout of edgekit")
    path = CACHE / f"{machine}-{digest(*sorted(sources))}"
    if not path.exists():
        say(f"building {tree} for {machine}")
        with staged(path) as output:
            command = [sys.executable, str(HERE / "symbol_build.py"), str(output), machine]
            if subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tree)}, check=False).returncode:
                raise EdgekitError(f"{tree} does not build for {machine}")
    return path


def litert(machine: str) -> Path:
    if machine == "x86_64":
        return litert_library()
    path = CACHE / f"litert-{LITERT_VERSION}" / litert_library().name
    if not path.exists():
        say("downloading LiteRT for arm64")
        with staged(path) as output:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(output.parent), "--no-deps"]
            wheel = ["--only-binary", ":all:", "--platform", "manylinux_2_27_aarch64"]
            subprocess.run([*pip, *wheel, f"litert-lm-api=={LITERT_VERSION}"], check=True)
            with zipfile.ZipFile(next(output.parent.glob("*.whl"))) as archive:
                output.write_bytes(archive.read(f"litert_lm/{path.name}"))
    return path
