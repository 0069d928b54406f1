"""Compiles the delegate and the runner with Zig's C compiler, which pip installs.

`python -m edgekit.runtime.build` rebuilds them in place.
"""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgekit.errors import EdgekitError
from edgekit.runtime import DELEGATE, LIB, RUNNER

SOURCES = Path(__file__).parent
GLIBC = "2.27"
# The flags with which kernels/variant.c is compiled, once for each instruction set.
VARIANTS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"AVX512": ["-mcpu=x86_64_v4"], "AVX2": ["-mcpu=x86_64_v3"]},
    "aarch64": {"NEON": []},
}
FLAGS = ["-std=gnu23", "-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=fast", "-fno-strict-aliasing"]
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wno-missing-field-initializers", "-Werror"]


def build(
    folder: Path,
    machine: str = platform.machine(),
    extra_flags: Sequence[str] = (),
    variants: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the delegate and the runner for Linux on `machine` into `folder`."""
    if sys.platform != "linux" or machine not in VARIANTS:
        raise EdgekitError(f"edgekit builds on Linux for {' and '.join(VARIANTS)}, not on {sys.platform} for {machine}")
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", f"{machine}-linux-gnu.{GLIBC}"]
    compiler += [*FLAGS, *WARNINGS, *extra_flags]
    template = SOURCES / "kernels" / "variant.c"
    shared_sources = sorted({*SOURCES.glob("kernels/*.c"), *SOURCES.glob("delegate/*.c")} - {template})
    folder.mkdir(parents=True, exist_ok=True)

    def run(arguments: Sequence[str | Path]) -> None:
        subprocess.run([*compiler, *arguments], check=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        objects = {
            Path(scratch, f"{isa}.o"): [f"-DISA_{isa}", *flags]
            for isa, flags in (variants or VARIANTS[machine]).items()
        }
        list(pool.map(run, ([*flags, "-c", template, "-o", path] for path, flags in objects.items())))
        run(["-shared", "-s", *shared_sources, *objects, "-o", folder / DELEGATE])
    run(["-s", *sorted(SOURCES.glob("runner/*.c")), "-o", folder / RUNNER])


if __name__ == "__main__":
    build(LIB / "host")
