"""Finds each layer's fastest tiling on a device. runtime/planner/tuning.h gives the file's format."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.bundle.graph import read_graph
from edgekit.core.errors import printable
from edgekit.core.progress import say
from edgekit.core.records import Record
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import FEWEST_ROUNDS
from edgekit.deployment.bench.benchmark import Benchmark, Candidate
from edgekit.deployment.bench.layers import layer_times
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.devices.process import Event
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.engines.litert import Xnnpack

HEADER, XNNPACK = "edgekit-tuning 1", "xnnpack"
# Each trial is a process with its own copy of the weights, and a phone has little memory.
TRIALS_AT_ONCE = 5
TRIAL_TURN_MS = 20
# Smaller differences are mostly noise. Changing sides must also pay for changes of layout.
LEAST_TILING_GAIN, LEAST_SIDE_GAIN = 1.03, 1.15
UNTUNED, EVERY_LAYER, STOCK = "untuned", "every-layer", "stock"


class TunedLayer(Record):
    """`choice` and `default` are TILE/BLOCKS or xnnpack. `times_ms` has each one that was tried."""

    name: str
    key: str
    choice: str
    default: str
    times_ms: dict[str, float]


class TunedEngine(Record):
    """The whole model, measured again once the choices were made."""

    name: str
    untuned_ms: float
    tuned_ms: float
    ratio: float
    ci95: tuple[float, float]
    layers: list[TunedLayer]
    software_gpu: bool = False


@dataclass(frozen=True)
class Tuner:
    benchmark: Benchmark
    spec: Engine
    model: Path
    isa: str

    def tune(self, trials: int) -> TunedEngine:
        defaults = self._try_tilings(trials)
        retiled = [fastest_tiling(layer) for layer in defaults]
        choices = {"defaults": defaults, "retiled": retiled}
        if not self.spec.on_gpu:
            choices["moved"] = [on_faster_side(layer) for layer in retiled]
            # On ARM, XNNPACK has a sparse path of its own, which needs the whole model.
            choices["left"] = [_with_choice(layer, XNNPACK) for layer in defaults]
        say(f"{self.spec.name}: timing the whole model with the best choices")
        results = self._race(choices)
        totals = {name: engine.totals for name, engine in results.items()}
        untuned = totals.pop(UNTUNED)
        gains = {name: speedup(rounds, untuned) for name, rounds in totals.items()}
        # A change is kept only if the whole model is surely faster for it.
        sure = [name for name, (_, (least, _)) in gains.items() if least > 1]
        best = max(sure, key=lambda name: gains[name][0], default="defaults")
        return TunedEngine(
            name=self.spec.name,
            untuned_ms=float(np.median(untuned)),
            tuned_ms=float(np.median(totals[best])),
            ratio=gains[best][0],
            ci95=gains[best][1],
            layers=choices[best],
            software_gpu=results[UNTUNED].placement.get("gpu", {}).get("software", False),
        )

    def _try_tilings(self, trials: int) -> list[TunedLayer]:
        """In trial N, every layer takes the tiling that the delegate ranks Nth, so one run tries one for each."""
        stock = Xnnpack(self.spec.name, self.spec.file, self.spec.precision)
        first = {UNTUNED: self._candidate(), STOCK: self.benchmark.candidate(stock)}
        # A GPU takes every layer that it can in any case.
        first, claim = ({}, "faster") if self.spec.on_gpu else (first, "all")
        layers: dict[int, TunedLayer] = {}
        for start in range(1, trials + 1, TRIALS_AT_ONCE):
            numbers = range(start, min(start + TRIALS_AT_ONCE, trials + 1))
            say(f"{self.spec.name}: trials {numbers[0]} to {numbers[-1]} of {trials}")
            candidates = {
                f"trial-{n}" if n else EVERY_LAYER: self._candidate(claim=claim, trial=str(n)) for n in (0, *numbers)
            } | (first if start == 1 else {})
            files = {self.spec.file: self.model}
            # A GPU's driver may well refuse one tiling, which says nothing of the others.
            required = [EVERY_LAYER] if self.spec.on_gpu else list(candidates)
            results = self.benchmark.run(
                candidates, files, required, rounds=FEWEST_ROUNDS, turn_ms=TRIAL_TURN_MS, warm_up_runs=2
            ).engines
            layers = layers or (self._gpu_layers if self.spec.on_gpu else self._default_layers)(results)
            base = _tiling_times(results[EVERY_LAYER])
            finished = [number for number in numbers if not results[f"trial-{number}"].failure]
            for number, (node, layer) in itertools.product(finished, layers.items()):
                (tiling, time), (base_tiling, base_time) = _tiling_times(results[f"trial-{number}"])[node], base[node]
                # The device's speed drifts between benchmarks, so each time is scaled by that of the default.
                layer.times_ms.setdefault(tiling, time * layer.times_ms[base_tiling] / base_time)
        return list(layers.values())

    def _candidate(self, **options: str) -> Candidate:
        # Trials would fill the cache with programs that never run again.
        return self.benchmark.candidate(self.spec, isa=self.isa, cache="", **options)

    def _gpu_layers(self, results: Mapping[str, EngineResults]) -> dict[int, TunedLayer]:
        graph, ours = read_graph(self.model), results[EVERY_LAYER]
        keys = {verdict["node"]: verdict.get("key", "") for verdict in ours.placement["verdicts"]}
        return {
            node: TunedLayer(
                name=printable(graph.nodes[node].layer),
                key=keys[node],
                choice=tiling,
                default=tiling,
                times_ms={tiling: time},
            )
            for node, (tiling, time) in _tiling_times(ours).items()
            if keys[node].startswith("opencl")
        }

    def _default_layers(self, results: Mapping[str, EngineResults]) -> dict[int, TunedLayer]:
        graph, stock = read_graph(self.model), results[STOCK]
        stock_times = {layer.name: layer.median_ms for layer in layer_times(graph, stock.placement, stock.profiles)}
        verdicts = results[EVERY_LAYER].placement["verdicts"]
        defaults = _tiling_times(results[UNTUNED])
        keys = {verdict["node"]: verdict.get("key", "") for verdict in verdicts}
        layers = {}
        for node, (tiling, time) in _tiling_times(results[EVERY_LAYER]).items():
            fused = {graph.nodes[verdict["node"]].layer for verdict in verdicts if verdict["host"] == node}
            times = {tiling: time, XNNPACK: sum(stock_times[name] for name in fused)}
            default, default_time = defaults.get(node, (XNNPACK, times[XNNPACK]))
            times.setdefault(default, default_time)
            name = printable(graph.nodes[node].layer)
            layers[node] = TunedLayer(name=name, key=keys[node], choice=default, default=default, times_ms=times)
        return layers

    def _race(self, choices: Mapping[str, Sequence[TunedLayer]]) -> dict[str, EngineResults]:
        candidates, files = {UNTUNED: self._candidate()}, {self.spec.file: self.model}
        # Choices that turn out the same run once.
        names = {tuning_text(layers): name for name, layers in reversed(list(choices.items()))}
        with scratch_folder() as scratch:
            for text, name in names.items():
                path = files[f"{name}.tuning"] = Path(scratch, f"{name}.tuning")
                path.write_text(text, encoding="utf-8")
                candidates[name] = self._candidate(tuning=path.name)
            results = self.benchmark.run(candidates, files, candidates, with_layers=False)
        return {name: results.engines[name] for name in candidates}


def tuning_text(layers: Iterable[TunedLayer], comment: str = "") -> str:
    lines = [f"{layer.key} {layer.choice}  # {layer.name}" for layer in layers]
    return "\n".join([f"{HEADER}  # {printable(comment)}" if comment else HEADER, *lines, ""])


def _times_by_node(run: Sequence[Event]) -> dict[int, float]:
    """A node may take several kernels, as a transposed convolution does."""
    times: dict[int, float] = {}
    for event in run:
        if event["source"] == "edgekit":
            times[event["index"]] = times.get(event["index"], 0) + event["ms"]
    return times


def _tiling_times(results: EngineResults) -> dict[int, tuple[str, float]]:
    """Each convolution's tiling and median time, by node."""
    runs = [_times_by_node(run) for run in results.profiles]
    return {
        verdict["node"]: (verdict["tiling"], max(1e-6, float(np.median([run[verdict["node"]] for run in runs]))))
        for verdict in results.placement["verdicts"]
        if "tiling" in verdict and verdict["node"] in runs[0]
    }


def _with_choice(layer: TunedLayer, choice: str) -> TunedLayer:
    return layer.model_copy(update={"choice": choice})


def _best_of_ours(layer: TunedLayer) -> str:
    return min((choice for choice in layer.times_ms if choice != XNNPACK), key=layer.times_ms.__getitem__)


def fastest_tiling(layer: TunedLayer) -> TunedLayer:
    best, times = _best_of_ours(layer), layer.times_ms
    is_better = layer.default != XNNPACK and times[best] * LEAST_TILING_GAIN < times[layer.default]
    return _with_choice(layer, best) if is_better else layer


def on_faster_side(layer: TunedLayer) -> TunedLayer:
    ours, times = _best_of_ours(layer), layer.times_ms
    if times[XNNPACK] * LEAST_SIDE_GAIN < times[ours]:
        return _with_choice(layer, XNNPACK)
    if layer.choice == XNNPACK and times[ours] * LEAST_SIDE_GAIN < times[XNNPACK]:
        return _with_choice(layer, ours)
    return layer
