"""Checks each engine's answer, times those that are right, and builds the report."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgekit.bench.engines import ENGINES, MAIN_BASELINE, OURS, EngineSpec
from edgekit.bench.graph import Graph, read_graph
from edgekit.bench.layers import litert_layer_times, mnn_layer_times
from edgekit.bench.rounds import Samples, run_rounds
from edgekit.bench.speedup import speedup
from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.devices.device import Device
from edgekit.devices.engine import Engine, Placement
from edgekit.errors import EdgekitError
from edgekit.progress import say
from edgekit.report.schema import EngineRecord, LayerRecord, Report, Settings, Skipped, Speedup
from edgekit.versions import package_versions


@dataclass(frozen=True)
class _Checked:
    spec: EngineSpec
    engine: Engine
    placement: Placement
    absolute_error: float
    relative_error: float


def measure(bundle: Bundle, device: Device, settings: Settings) -> Report:
    sample = bundle.sample()
    graphs = {name: read_graph(bundle.file(name)) for name in (files.MODEL_TFLITE, files.DENSE_TFLITE)}
    pruned = graphs[files.MODEL_TFLITE]
    checked: dict[str, _Checked] = {}
    skipped: list[Skipped] = []
    with ExitStack() as running:
        for spec in ENGINES:
            say(f"checking {spec.name}")
            try:
                engine = running.enter_context(spec.start(bundle, device, settings.threads, settings.isa))
                checked[spec.name] = _check(spec, engine, sample)
            except EdgekitError as error:
                skipped.append(_skip(spec, str(error)))
        samples = run_rounds({name: entry.engine for name, entry in checked.items()}, settings.rounds)

    for name, taken in samples.items():
        if taken.failure:
            skipped.append(_skip(checked.pop(name).spec, taken.failure))
    speedups = []
    for baseline in list(checked)[1:]:
        ratio, interval = speedup(samples[OURS.name].totals, samples[baseline].totals)
        speedups.append(Speedup(engine=OURS.name, baseline=baseline, ratio=ratio, ci95=interval))
    return Report(
        device=device.describe(),
        settings=settings,
        files=bundle.manifest.files,
        metrics=bundle.manifest.metrics,
        versions=package_versions("litert-lm-api", "MNN"),
        layers=[
            LayerRecord(name=layer.name, op=layer.main.operation, sparsity=layer.sparsity) for layer in pruned.layers()
        ],
        engines=[_record(entry, samples[name], graphs.get(entry.spec.file, pruned)) for name, entry in checked.items()],
        speedups=speedups,
        skipped=skipped,
    )


def _check(spec: EngineSpec, engine: Engine, sample: dict[str, NDArray[np.float32]]) -> _Checked:
    output, expected = engine.run(sample[files.SAMPLE_INPUT]), sample[spec.file].ravel()
    error = relative_error(output, expected)
    if error > FP32_TOLERANCE:
        raise EdgekitError(f"its output is off by {error:.1e} of the largest; at most {FP32_TOLERANCE:.0e} is allowed")
    return _Checked(spec, engine, engine.placement(), float(np.abs(output - expected).max()), error)


def _skip(spec: EngineSpec, reason: str) -> Skipped:
    if spec in (OURS, MAIN_BASELINE):
        raise EdgekitError(f"the {spec.name} engine failed: {reason}")
    return Skipped(name=spec.name, reason=reason)


def _record(entry: _Checked, samples: Samples, graph: Graph) -> EngineRecord:
    if entry.spec.runtime == "mnn":
        layers = mnn_layer_times(graph, samples.profiles)
    else:
        layers = litert_layer_times(graph, entry.placement, samples.profiles)
    return EngineRecord(
        name=entry.spec.name,
        file=entry.spec.file,
        timer=entry.spec.timer,
        median_ms=float(np.median(samples.totals)),
        p90_ms=float(np.percentile(samples.totals, 90)),
        max_abs_error=entry.absolute_error,
        relative_error=entry.relative_error,
        layers_sum_ms=sum(layer.median_ms for layer in layers),
        layers=layers,
        rounds_ms=samples.totals,
    )
