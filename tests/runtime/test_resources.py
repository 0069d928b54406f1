"""What the delegate takes from the machine."""

import subprocess
import time
from pathlib import Path

import pytest

import edgekit
from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.process import EngineProcess
from edgekit.runtime.build import SOURCES
from edgekit.runtime.toolchains import zig
from tests.support.graphs import residual_net
from tests.support.tools import require

pytestmark = pytest.mark.unsanitised
SUPPORT = Path(__file__).parents[1] / "support"


@pytest.mark.parametrize("int8", [False, True])
def test_nothing_is_allocated_in_an_inference(tmp_path, int8):
    zig("cc", "-shared", "-O1", SUPPORT / "count_allocations.c", "-o", tmp_path / "count.so")
    net, counts = residual_net(int8=int8), tmp_path / "counts"
    command = Host().install().litert_command(net.save(tmp_path / "net.tflite"), 2, "fp32", {"claim": "all"})
    with EngineProcess(["env", f"LD_PRELOAD={tmp_path / 'count.so'}", f"COUNT_FILE={counts}", *command]) as engine:
        engine.placement()
        at_load = counts.stat().st_size
        engine.run(*net.inputs)
        engine.time(20)
        assert counts.stat().st_size == at_load > 0


def test_threads_sleep_between_inferences(tmp_path):
    def states():
        tasks = Path(f"/proc/{engine._process.pid}/task").iterdir()
        return [(task / "stat").read_text().rpartition(")")[2].split()[0] for task in tasks]

    net = residual_net(57)
    with Host().start_litert(net.save(tmp_path / "net.tflite"), 1, {"threads": "3", "claim": "all"}) as engine:
        engine.run(*net.inputs)
        deadline = time.monotonic() + 30
        while states() != ["S"] * 3:
            assert time.monotonic() < deadline, states()
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("cpu", "variants"), [("cortex-a53", "neon none neon-int8"), ("cortex-a76", "neon neon-fp16 neon-sdot")]
)
def test_an_arm_cpu_gets_only_the_instructions_that_it_has(tmp_path, cpu, variants):
    require("qemu-aarch64")
    program = tmp_path / "dispatch"
    flags = ["-target", "aarch64-linux-gnu", "-std=gnu23", "-O1", "-I", SOURCES]
    zig("cc", *flags, SUPPORT / "dispatch.c", "-o", program)
    said = subprocess.check_output(["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu", program], text=True)
    assert said.split() == variants.split()


def test_the_android_library_is_small():
    assert Path(edgekit.delegate_path("android-arm64")).stat().st_size < 1.5e6
