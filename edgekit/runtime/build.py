"""Compiles the delegate, the runner and the JNI library with Zig, which pip installs.

`python -m edgekit.runtime.build` rebuilds them in place, for this machine and for Android. With names such as
`macos-arm64` or `windows-x86_64`, it builds for those computers instead.
"""

import os
import platform
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgekit.runtime import APP_WIDE, APP_WIDE_ON, DELEGATE, JNI, LIB, RUNNER, RUNNER_LIBRARY
from edgekit.runtime.toolchains import Android, Linux, MacOs, Toolchain, Windows

SOURCES = Path(__file__).parent
ANDROID_TARGETS = {"android-arm64": "aarch64", "android-x86_64": "x86_64"}
# Those for which LiteRT has wheels, with `sys.platform` and the machine.
HOST_TARGETS = {
    "linux-x86_64": ("linux", "x86_64"),
    "linux-arm64": ("linux", "aarch64"),
    "macos-arm64": ("darwin", "aarch64"),
    "windows-x86_64": ("win32", "x86_64"),
}
MACHINE = {"AMD64": "x86_64", "arm64": "aarch64"}.get(platform.machine(), platform.machine())
KERNELS = SOURCES / "cpu" / "vector" / "variant.c"
# A load of two vectors holds up the little cores, and by llvm-mca the largest ones too.
_SINGLE_LOADS = ["-Xclang", "-target-feature", "-Xclang", "+disable-ldp"]
# KERNELS is compiled once for each of these names, with these flags.
VARIANTS: dict[str, dict[str, list[str]]] = {
    "x86_64": {
        "AVX512": ["-march=x86-64-v4"],
        "AVX2": ["-march=x86-64-v3"],
        "AVX512_VNNI": ["-march=x86-64-v4", "-mavx512vnni"],
        "AVX2_INT8": ["-march=x86-64-v3"],
    },
    "aarch64": {
        "NEON": _SINGLE_LOADS,
        "NEON_FP16": ["-march=armv8.2-a+fp16", *_SINGLE_LOADS],
        "NEON_SDOT": ["-march=armv8.2-a+dotprod", *_SINGLE_LOADS],
        "NEON_INT8": _SINGLE_LOADS,
    },
}
# The folders that each product is made of.
_RUNTIME = ("graph", "ops", "planner", "cpu", "gpu", "adapters/litert", "platform")
PRODUCTS = {
    DELEGATE: _RUNTIME,
    RUNNER: ("bench/runner", "bench/scheduler", "platform"),
    JNI: (*_RUNTIME, "bench/scheduler", "adapters/jni"),
}
FLAGS = [
    *("-std=gnu23", "-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=fast", "-fno-strict-aliasing"),
    "-fno-math-errno",
    *("-iquote", str(SOURCES)),
]
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wno-missing-field-initializers", "-Werror"]


def compile_jobs(variants: Mapping[str, Sequence[str]]) -> list[tuple[Path, list[str]]]:
    """Each source of the products, with the flags that only it gets."""
    parts = {part for product in PRODUCTS.values() for part in product}
    jobs = [(KERNELS, [f"-D{name}", *flags]) for name, flags in variants.items()]
    return jobs + [(path, []) for part in sorted(parts) for path in sorted((SOURCES / part).glob("*.c"))]


def part_of(source: Path) -> str:
    return "cpu" if source == KERNELS else source.parent.relative_to(SOURCES).as_posix()


def build(
    folder: Path,
    machine: str = MACHINE,
    android: bool = False,
    extra_flags: Sequence[str] = (),
    variants: Mapping[str, Sequence[str]] | None = None,
    system: str = "linux",
) -> None:
    """Write the products for Android, or a `system` as `sys.platform` names it, on `machine` into `folder`."""
    jobs = compile_jobs(variants or VARIANTS[machine])
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        toolchain = _toolchain("android" if android else system, machine, Path(scratch))

        def compile_job(number: int) -> tuple[str, Path]:
            (source, flags), output = jobs[number], Path(scratch, f"{number}.o")
            toolchain.compile(source, output, [*FLAGS, *WARNINGS, *extra_flags, *flags])
            return part_of(source), output

        objects = list(pool.map(compile_job, range(len(jobs))))
        products = PRODUCTS | ({} if android else {APP_WIDE_ON[system]: PRODUCTS[DELEGATE]})
        products |= {RUNNER_LIBRARY: PRODUCTS[RUNNER]} if isinstance(toolchain, Linux) else {}
        for name, product in products.items():
            toolchain.link([path for part, path in objects if part in product], folder / name)
        # An app's Java sets the options in the JNI library, so LiteRT must find the accelerator in that very one.
        if isinstance(toolchain, Android):
            toolchain.alias(folder / JNI, folder / APP_WIDE)


def _toolchain(system: str, machine: str, scratch: Path) -> Toolchain:
    kinds: dict[str, Callable[[str, Path], Toolchain]] = {"android": Android, "darwin": MacOs, "win32": Windows}
    return kinds[system](machine, scratch) if system in kinds else Linux(machine)


def build_all() -> None:
    for target, machine in ANDROID_TARGETS.items():
        build(LIB / target, machine, android=True)
    if (sys.platform, MACHINE) in HOST_TARGETS.values():
        build(LIB / "host", system=sys.platform)


def main(targets: Sequence[str]) -> None:
    if unknown := set(targets) - HOST_TARGETS.keys():
        sys.exit(f"unknown target {unknown.pop()}; expected {', '.join(HOST_TARGETS)}")
    for target in targets:
        system, machine = HOST_TARGETS[target]
        build(LIB / target, machine, system=system)
    if not targets:
        build_all()


if __name__ == "__main__":
    main(sys.argv[1:])
