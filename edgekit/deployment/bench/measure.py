"""Has a device measure a bundle."""

from functools import cache
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.core.scratch import scratch_folder
from edgekit.core.versions import package_versions
from edgekit.deployment.bench.benchmark import Benchmark
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.deployment.bench.profile import Profile
from edgekit.deployment.bench.summary import Summary
from edgekit.deployment.devices.device import Device
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.engines.table import OURS, engines_for, own_baseline
from edgekit.deployment.report.schema import Conditions, Report, Settings, Skipped

_LAYER_NAMES, _TUNING = "layers.tsv", "tuning.txt"


def measure(
    model: ModelUnderTest, device: Device, profile: Profile, settings: Settings, tuning: Path | None = None
) -> Report:
    bundle = model.bundle
    benchmark = Benchmark(bundle, device, profile, model.steps)
    specs, inputs, skipped = _usable_engines(model, benchmark, settings)
    options = {"isa": settings.isa}
    if tuning:
        inputs[_TUNING], options["tuning"] = tuning, _TUNING
    # First, so that the plan that stays on a phone for its app is the main one.
    if parts := model.measure_parts(benchmark, options, inputs):
        benchmark.cool_down()
    candidates = {spec.name: benchmark.candidate(spec, **options) for spec in specs}
    required = {OURS.name, own_baseline(bundle).name}
    results = benchmark.run(candidates, inputs, required)
    after = device.read_hardware()
    for spec in specs:
        engine = results.engines[spec.name]
        engine.failure = engine.failure or model.find_fault(spec, engine)
        if spec.name in required:
            engine.raise_failure(spec.name)
    skipped += [Skipped(name=name, reason=e.failure) for name, e in results.engines.items() if e.failure]
    finished = [spec for spec in specs if not results.engines[spec.name].failure]
    # A report is about its first engine.
    main = next(spec for spec in finished if spec.is_ours)
    summary = Summary(model, sorted(finished, key=lambda spec: spec != main), results, settings.backend)
    with scratch_folder() as scratch:
        Path(scratch, _LAYER_NAMES).write_text(summary.layer_names_text(), encoding="utf-8", newline="\n")
        device.keep(benchmark.folder, {_LAYER_NAMES: scratch / _LAYER_NAMES})
    if tuning:
        settings = settings.model_copy(update={"tuned_layers": summary.count_tuned_layers(tuning.read_bytes())})

    return Report(
        device=device.record,
        settings=settings,
        conditions=Conditions(
            wanted_cores=benchmark.cores,
            cores=sorted(benchmark.cores_used),
            before=benchmark.hardware.state,
            after=after.state,
            rounds=benchmark.rounds,
            screen_slept=benchmark.screen_slept,
        ),
        bundle=summary.bundle(),
        files=bundle.manifest.files,
        metrics=bundle.manifest.metrics,
        versions=package_versions("litert-lm-api", "MNN"),
        layers=summary.layers(),
        engines=summary.engines(benchmark.checked_shares),
        speedups=[] if device.record.emulated else summary.speedups(),
        token_speedups=[] if device.record.emulated or not benchmark.steps else summary.token_speedups(),
        skipped=skipped,
        **parts,
    )


def _usable_engines(
    model: ModelUnderTest, benchmark: Benchmark, settings: Settings
) -> tuple[list[Engine], dict[str, Path], list[Skipped]]:
    specs, models, skipped = [], dict[str, Path](), []
    checked_file = cache(model.bundle.file)
    for spec in model.engines(engines_for(model.bundle, benchmark.hardware.has_fp16, settings.isa, settings.backend)):
        try:
            models |= spec.model_files(checked_file, benchmark.programs, benchmark.steps)
        except EdgekitError as error:
            # Only a peer is optional.
            if spec.is_litert:
                raise
            skipped.append(Skipped(name=spec.name, reason=str(error)))
        else:
            specs.append(spec)
    return specs, models, skipped
