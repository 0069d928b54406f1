"""Builds and runs the libFuzzer targets in this folder. `make fuzz` runs this file."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from edgekit.runtime.build import WARNINGS
from tests.runtime.sanitised import CACHE, clang, compile_objects

HERE = Path(__file__).parent
# A model may ask for more memory than there is, and the delegate must then fail cleanly.
ADDRESS_OPTIONS = "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=64"
LIBFUZZER_FLAGS = ["-timeout=20", "-max_len=512", "-len_control=0", "-print_final_stats=1"]


class Fuzzer(NamedTuple):
    share_of_time: float
    seed: bytes
    helpers: tuple = ()


FUZZERS = {
    "graph": Fuzzer(0.7, bytes(128), ("fake_litert.c",)),
    "options": Fuzzer(0.08, b"threads\n2\nisa\nauto\ntuning\nedgekit-tuning 1\nbackend\ngpu\nprecision\nfp16"),
    "tuning": Fuzzer(0.1, b"edgekit-tuning 1\r\n# note\na window-1x1x2/5\nb xnnpack\n"),
    "plan": Fuzzer(0.08, b"rounds\t5\nmost_runs\t1e2\ncore\t1\nengine\ta\t0.1\tout\t@/runner\tx\nselect\t1 a\n"),
    "program_cache": Fuzzer(0.04, bytes(64)),
}


def build_fuzzer(name, objects, folder):
    sources = [HERE / source for source in (f"{name}.c", *FUZZERS[name].helpers)]
    members = [path for path, part in objects.items() if part != "bench/runner"]
    clang("address", "-fsanitize=fuzzer", *WARNINGS, *sources, *members, "-lm", "-o", folder / name)
    return folder / name


def run_fuzzer(program, *flags):
    """The exit status. The corpus, and any input that fails, are left beside the program."""
    corpus = program.with_suffix(".corpus")
    corpus.mkdir(exist_ok=True)
    (corpus / "seed").write_bytes(FUZZERS[program.name].seed)
    # Most targets write a file for each input, which on a disk would take most of their time.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        command = [program, corpus, f"-artifact_prefix={program}-", *LIBFUZZER_FLAGS, *flags]
        environment = os.environ | {"ASAN_OPTIONS": ADDRESS_OPTIONS, "UBSAN_OPTIONS": "print_stacktrace=1"}
        return subprocess.run(command, cwd=scratch, env=environment, check=False).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="in all")
    parser.add_argument("--folder", type=Path, default=CACHE / "fuzz")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    objects, failed = compile_objects("address"), []
    for name, fuzzer in FUZZERS.items():
        seconds = max(1, round(arguments.seconds * fuzzer.share_of_time))
        if run_fuzzer(build_fuzzer(name, objects, folder), f"-max_total_time={seconds}"):
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}; the inputs are in {folder}" if failed else 0)


if __name__ == "__main__":
    main()
