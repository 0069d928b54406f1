"""A sample of these tests under each sanitiser, and a little of the fuzzing. docs/testing-c.md runs all of both."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime.fuzz.fuzzers import FUZZERS, build_fuzzer, run_fuzzer
from tests.runtime.sanitised import CLANG, compile_objects
from tests.support.tools import require

pytestmark = pytest.mark.unsanitised
SAMPLES = {
    "address": [
        "test_every_tile and avx2",
        "test_damaged_sparse_indices",
        "TestTuningFiles and bad_file",
        "test_engines_take_turns",
        "test_resized_int8",
        "test_an_unrolled_layer and avx2",
        "test_an_interpreter_outlives",
        "test_random_graphs and avx2",
        "(test_ops or test_encodings or test_recovery) and not (reference or avx512 or int8 )",
        "test_a_ring and avx2 and 2",
        "(test_int8_ops or test_transformers or test_precisions) and avx2",
    ],
    "thread": ["test_interpreters_run_and_resize_at_once", "test_resized_int8", "test_a_ring and avx2 and 2"],
}


@pytest.mark.parametrize("sanitiser", SAMPLES)
def test_a_sample_passes_under_a_sanitiser(tmp_path, sanitiser):
    require(CLANG)
    sample = " or ".join(f"({tests})" for tests in SAMPLES[sanitiser])
    command = [sys.executable, "-m", "pytest", Path(__file__).parent, f"--sanitise={sanitiser}", "-k", sample]
    assert subprocess.run([*command, f"--basetemp={tmp_path}"], check=False).returncode == 0


@pytest.mark.parametrize("name", FUZZERS)
def test_a_short_seeded_fuzz_finds_nothing(tmp_path, name):
    require(CLANG)
    # libFuzzer goes by the peak of resident memory, which a process inherits from pytest.
    flags = ["-seed=1", "-runs=2000", "-rss_limit_mb=0", "-malloc_limit_mb=2048"]
    assert run_fuzzer(build_fuzzer(name, compile_objects("address"), tmp_path), *flags) == 0
