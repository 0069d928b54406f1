"""Runs one engine under qemu, and reads which loops one inference went round, and how often."""

import json
from bisect import bisect
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.tools.flatbuffer_utils import type_to_name
from numpy.typing import NDArray

from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.samples import random_input
from edgekit.core.errors import EdgekitError
from edgekit.deployment.android.libraries import LITERT_VERSION
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.devices.process import EngineProcess, Placement
from edgekit.deployment.engines.base import Engine
from edgekit.runtime import DELEGATE, RUNNER
from emulation import binaries
from emulation.cores import Core

ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
_READ_CALLS = {"aarch64": 63, "x86_64": 0}
# After `describe`, and the `input` and `output` of the first run.
_COUNTED_REQUEST = 4


class Block(NamedTuple):
    file: Path
    offset: int
    size: int
    instructions: int


@dataclass(frozen=True)
class Loop:
    count: int
    blocks: tuple[Block, ...]

    @property
    def length(self) -> int:
        return sum(block.instructions for block in self.blocks)


@dataclass(frozen=True)
class Run:
    """One engine on one core. `spec.file` is a whole path, and `tree` is the checkout that is built."""

    spec: Engine
    core: Core
    tree: Path
    options: tuple[tuple[str, str], ...] = ()

    def count(self) -> tuple[list[Loop], Placement]:
        """For the second inference."""
        folder = self._cached("counts")
        if not folder.exists():
            with binaries.staged(folder) as output:
                output.mkdir()
                plugin = plugin_arguments(self.core.machine, _COUNTED_REQUEST, output / "loops")
                with EngineProcess(self._emulated(*plugin)) as engine:
                    (output / "placement").write_text(json.dumps(engine.placement()))
                    engine.run(*self.inputs())
                    engine.time(1)
                if not (output / "loops").exists():
                    raise EdgekitError("qemu's plugin wrote no counts")
        return read_loops((folder / "loops").read_text()), json.loads((folder / "placement").read_text())

    def takes_sparse_path(self) -> bool:
        """XNNPACK's own, by the names in its profile."""
        path = self._cached("ops")
        if not path.exists():
            with binaries.staged(path) as output, EngineProcess(self._emulated()) as engine:
                output.write_text("\n".join(event["name"] for event in engine.profile(1)[0]))
        return "SPMM" in path.read_text()

    def natively(self) -> Engine:
        return EngineProcess(self._command([]))

    def inputs(self) -> list[NDArray[Any]]:
        graph = read_flatbuffer(Path(self.spec.file)).subgraphs[0]
        tensors = [graph.tensors[index] for index in graph.inputs]
        return [random_input(tensor.shape, np.dtype(type_to_name(tensor.type).lower())) for tensor in tensors]

    @property
    def _runtime(self) -> Path:
        return binaries.runtime(self.tree, self.core.machine)

    @property
    def _litert(self) -> Path:
        return binaries.litert(self.core.machine)

    def _cached(self, kind: str) -> Path:
        """The stock engines' counts outlast a change to edgekit, whose runner is next to none of their time."""
        ours = (self._runtime.name, self.options) if self.spec.uses_delegate else None
        setup = (self.spec.precision, self.core, binaries.plugin().name, str(self._litert), LITERT_VERSION)
        return binaries.CACHE / kind / binaries.digest(Path(self.spec.file), setup, ours)

    def _command(self, prefix: list[str]) -> list[str]:
        runner = [*prefix, str(self._runtime / RUNNER), "litert", str(self._litert)]
        programs = Programs(runner, str(self._runtime / DELEGATE), [])
        return self.spec.command(programs, 1, dict(self.options))

    def _emulated(self, *arguments: str) -> list[str]:
        qemu = [binaries.program(f"qemu-{self.core.machine}", "qemu-user"), "-cpu", self.core.emulated, *arguments]
        if self.core.machine == "aarch64":
            qemu += ["-L", str(_system_root(self.core))]
        return self._command(qemu)


@cache
def _system_root(core: Core) -> Path:
    if not (ARM_LIBRARIES / "libstdc++.so.6").exists():
        raise EdgekitError("the arm64 C and C++ libraries are missing (Debian: libstdc++6-arm64-cross)")
    path = binaries.CACHE / f"{core.name}-{binaries.digest(core)}"
    if not path.exists():
        with binaries.staged(path) as root:
            core.write_system_files(root)
            (root / "lib").symlink_to(ARM_LIBRARIES)
    return path


def plugin_arguments(machine: str, request: int, report: Path) -> list[str]:
    plugin, path = (str(each).replace(",", ",,") for each in (binaries.plugin(), report))
    return ["-plugin", f"{plugin},read={_READ_CALLS[machine]},request={request},report={path}"]


def read_loops(report: str) -> list[Loop]:
    """From the plugin's report, those that ran the most instructions first."""
    memory_map, lines = report.split("\n\n")
    mappings = [line.split(maxsplit=5) for line in memory_map.splitlines()]
    starts = [int(mapping[0].split("-")[0], 16) for mapping in mappings]

    @cache
    def block(word: str) -> Block:
        address, size, instructions = map(int, word.split(","))
        index = bisect(starts, address) - 1
        _, _, offset, _, _, file = mappings[index]
        return Block(Path(file), address - starts[index] + int(offset, 16), size, instructions)

    loops = [Loop(int(count), tuple(map(block, words))) for count, *words in map(str.split, lines.splitlines())]
    return sorted(loops, key=lambda loop: (-loop.count * loop.length, loop.blocks))
