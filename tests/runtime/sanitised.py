"""The C parts under a sanitiser. Zig has no runtime for the address sanitiser, so Debian's clang builds them.

As a program it compiles them ahead of the tests. It needs no package, so it can do that while pip is still installing.
"""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgekit.runtime import DELEGATE, RUNNER
from edgekit.runtime.build import FLAGS, KERNELS, PRODUCTS, SOURCES, VARIANTS, compile_jobs, part_of

CLANG = "clang-19"
CHECKS = {"address": "address,undefined,float-cast-overflow", "thread": "thread"}
CACHE = Path(__file__).parents[2] / ".pytest_cache"
_RUNTIMES = {"address": "asan", "thread": "tsan"}


def runtime_library(sanitiser):
    """What a program that was built without the sanitiser must preload."""
    name = f"libclang_rt.{_RUNTIMES[sanitiser]}-{platform.machine()}.so"
    return Path(subprocess.check_output([CLANG, f"-print-file-name={name}"], text=True).strip())


def python_environment(sanitiser):
    # Python frees little at exit.
    return {"LD_PRELOAD": str(runtime_library(sanitiser))} | _options("detect_leaks=0")


def runner_environment(reports):
    return _options(f"log_path={reports / 'report'}")


def _options(extra):
    return {
        "ASAN_OPTIONS": extra,
        "UBSAN_OPTIONS": f"print_stacktrace=1:{extra}",
        # LiteRT is not instrumented, so its own atomics would go unseen.
        "TSAN_OPTIONS": f"halt_on_error=1:ignore_noninstrumented_modules=1:{extra}",
    }


def clang(sanitiser, *arguments):
    # Optimising the unrolled kernels with their checks takes over ten times as long.
    flags = [*FLAGS, "-O0", "-gline-tables-only", f"-fsanitize={CHECKS[sanitiser]}", "-fno-sanitize-recover=all"]
    subprocess.run([CLANG, *flags, "-Wno-psabi", *arguments], check=True)


def compile_objects(sanitiser):
    """Each object file, and the part that it belongs to. They are kept until a source changes."""
    inputs = [*sorted(SOURCES.rglob("*.[ch]")), *SOURCES.rglob("*.cl"), SOURCES / "build.py", Path(__file__)]
    folder = CACHE / sanitiser / hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    variants, flags = VARIANTS[platform.machine()], []
    if platform.machine() == "x86_64":
        # The sanitisers see the same accesses in pairs of AVX2 instructions, which need no AVX-512.
        variants, flags = dict.fromkeys(variants, variants["AVX2"]), ["-DAVX512_ON_AVX2"]
    jobs = {folder / f"{number}.o": job for number, job in enumerate(compile_jobs(variants))}

    def compile_one(output):
        source, own_flags = jobs[output]
        guidance = ["-fsanitize=fuzzer-no-link"] if sanitiser == "address" and source != KERNELS else []
        if not output.exists():
            clang(sanitiser, *flags, *own_flags, *guidance, "-c", source, "-o", output)

    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{sanitiser}.lock").open("w") as lock, ThreadPoolExecutor(os.cpu_count()) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
            folder.mkdir(parents=True)
        list(pool.map(compile_one, jobs))
    return {output: part_of(source) for output, (source, _) in jobs.items()}


def link_products(sanitiser, objects, folder):
    runtime = ["-shared-libsan", f"-Wl,-rpath,{runtime_library(sanitiser).parent}"]
    for name, kind in {DELEGATE: ["-shared"], RUNNER: []}.items():
        members = [path for path, part in objects.items() if part in PRODUCTS[name]]
        clang(sanitiser, *runtime, *kind, *members, "-lm", "-o", folder / name)


if __name__ == "__main__":
    for sanitiser in CHECKS:
        compile_objects(sanitiser)
