"""Races engines on a workload's bundle. They take turns, and every output is checked first."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from peers import peer_arguments
from workloads import bundle_of

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.bench.benchmark import Benchmark, Candidate
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.devices.host import Host
from edgekit.deployment.engines.delegate import Delegate
from edgekit.deployment.engines.litert import Xnnpack
from edgekit.deployment.engines.table import ENGINES

SPECS = {spec.name: spec for spec in ENGINES}
OTHER_RUNTIMES = ["mnn-dense", "ncnn", "onnxruntime"]
PEERS = ["litert-dense", *OTHER_RUNTIMES]
# These untrained models magnify the rounding of Winograd convolutions, and dropping a fast peer would flatter edgekit.
PEER_TOLERANCE = 1e-2
LOADS = 7
# Short turns keep the engines close in time, as a shared machine's speed wanders.
TURN_MS = 20


@dataclass(frozen=True)
class Race:
    engines: Mapping[str, EngineResults]

    def median(self, name: str) -> float:
        return float(np.median(self.engines[name].totals))

    def ratio(self, name: str, baseline: str) -> float:
        return self.median(baseline) / self.median(name)

    def times(self, name: str, baseline: str) -> str:
        """Empty if the baseline is a peer that could not run."""
        if baseline not in self.engines:
            return ""
        ratio, (low, high) = speedup(self.engines[name].totals, self.engines[baseline].totals)
        return f"{ratio:.2f} ({low:.2f} to {high:.2f})"


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    models: Path | None = None
    other_library: Path | None = None

    def bundle(self, name: str) -> Bundle:
        return bundle_of(name, self.folder, self.models)

    def race(self, bundle: Bundle, names: Sequence[str], threads: int = 1, more_rounds: int = 1) -> Race:
        """A name is that of an engine, or one of those that `_candidate` adds. A peer that cannot run is left out."""
        profile = load_profile("standard", threads=threads, rounds=self.rounds * more_rounds, turn_ms=TURN_MS)
        benchmark = Benchmark(bundle, Host(), profile)
        inputs, candidates = {name: bundle.folder / name for name in bundle.manifest.files}, {}
        for name in names:
            if name not in OTHER_RUNTIMES:
                candidates[name] = _candidate(benchmark, name, self.other_library)
                continue
            try:
                candidates[name] = self._peer(benchmark, bundle, name, inputs)
            except EdgekitError as error:
                say(f"{name} is left out: {error}")
        required = candidates.keys() - OTHER_RUNTIMES
        engines = benchmark.run(candidates, inputs, required, with_layers=False, most_repeats=0).engines
        for name in [name for name in engines if engines[name].failure]:
            say(f"{name} is left out: {engines.pop(name).failure}")
        return Race(dict(engines))

    def _peer(self, benchmark: Benchmark, bundle: Bundle, name: str, inputs: dict[str, Path]) -> Candidate:
        """Adds to `inputs` what it needs."""
        # The runner's MNN engine takes one output, and would turn an image channel-last.
        scores = benchmark.sample.get(files.DENSE_ONNX)
        if name == "mnn-dense" and scores is not None and scores.ndim == 2:
            inputs |= SPECS[name].model_files(bundle.file, benchmark.programs, steps=0)
            return benchmark.candidate(SPECS[name])._replace(tolerance=PEER_TOLERANCE)
        runtime, program = name.removesuffix("-dense"), Path(__file__).resolve().with_name("peers.py")
        source, arguments = peer_arguments(runtime, bundle, benchmark.profile.threads, self.folder / "peers")
        return Candidate(source, benchmark.sample[source], PEER_TOLERANCE, [sys.executable, str(program), *arguments])


def _candidate(benchmark: Benchmark, name: str, other_library: Path | None) -> Candidate:
    if name.startswith("other-"):
        spec, programs = SPECS[name.removeprefix("other-")], replace(benchmark.programs, delegate=str(other_library))
        return benchmark.candidate(spec)._replace(command=spec.command(programs, benchmark.profile.threads, {}))
    if name.endswith("-1"):
        spec = SPECS[name.removesuffix("-1")]
        return benchmark.candidate(spec)._replace(command=spec.command(benchmark.programs, 1, {}))
    if name.startswith("dense-on-"):
        spec = SPECS["litert-int8" if name.endswith("int8") else "litert-dense"]
        return benchmark.candidate(Delegate(**vars(spec)), claim="all")
    if name == "delegated-int8":
        return benchmark.candidate(Delegate(**vars(SPECS["litert-int8"])))
    if name == "sparse-int8":
        return benchmark.candidate(Xnnpack(**vars(SPECS["edgekit-int8"])))
    return (
        benchmark.candidate(SPECS["edgekit"], isa="avx2")
        if name == "edgekit-avx2"
        else benchmark.candidate(SPECS[name])
    )


def load_costs(ours: Path, stock: Path, *inputs: NDArray[Any]) -> list[dict[str, float]]:
    """The medians for the first file with the delegate, and for the second without."""

    def load(file: Path, options: Mapping[str, str] | None) -> dict[str, float]:
        with Host().start_litert(file, 1, options) as engine:
            engine.run(*inputs)
            return engine.costs()

    sides = zip(*((load(ours, {}), load(stock, None)) for _ in range(LOADS)), strict=True)
    return [{key: statistics.median(costs[key] for costs in side) for key in side[0]} for side in sides]
