"""The qemu plugin of benchmarks/arm_estimate.py, on a program whose counts are known."""

import importlib
import shutil
import subprocess
from pathlib import Path

import pytest

from edgekit.runtime.toolchains import zig

# Each request goes 10 times round an outer loop, and in each of those 7 times round an inner one that calls a function.
PROGRAM = """
    .globl _start
_start:
    mov x0, #0
    sub x1, sp, #16
    mov x2, #1
    mov x8, #63  // read
    svc #0
    cbz x0, exit
    mov x3, #10
outer:
    mov x4, #7
inner:
    bl function
    subs x4, x4, #1
    b.ne inner
    subs x3, x3, #1
    b.ne outer
    b _start
function:
    add x5, x5, #1
    ret
exit:
    mov x8, #93
    svc #0
"""
ADD = (0x910004A5).to_bytes(4, "little")


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-aarch64 (Debian: qemu-user)")
def test_each_instruction_of_one_request_is_in_one_loop(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    counting = importlib.import_module("emulation.counting")
    monkeypatch.setattr(counting.binaries, "CACHE", tmp_path)
    source, compiled, program, report = (tmp_path / name for name in ("loops.s", "loops.o", "loops", "report"))
    source.write_text(PROGRAM)
    zig("clang", "--target=aarch64-linux-gnu", "-c", source, "-o", compiled)
    zig("ld.lld", compiled, "-o", program)

    command = ["qemu-aarch64", *counting.plugin_arguments("aarch64", 2, report), program]
    subprocess.run(command, input=b"abc", check=True)
    loops = counting.read_loops(report.read_text())

    assert sum(loop.count * loop.length for loop in loops) == 8 + 10 * (3 + 7 * 5)
    assert [(loop.count, loop.length) for loop in loops[:2]] == [(60, 5), (9, 8)]
    assert {block.file for loop in loops for block in loop.blocks} == {program}
    assert program.read_bytes()[loops[0].blocks[0].offset :].startswith(ADD)
