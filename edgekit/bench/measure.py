"""Has a device measure a bundle."""

import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from edgekit.bench.engines import ENGINES, MAIN_BASELINE, OURS, EngineSpec
from edgekit.bench.mnn_files import mnn_file
from edgekit.bench.plan import INPUT, PLAN, PlannedEngine, plan_text
from edgekit.bench.profile import Profile
from edgekit.bench.records import read_records
from edgekit.bench.summary import Summary
from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.devices.device import Device, Programs
from edgekit.errors import EdgekitError
from edgekit.progress import say
from edgekit.report.schema import Conditions, Report, RoundRecord, Settings, Skipped
from edgekit.versions import package_versions

_LAYER_NAMES = "layers.tsv"
_ROUNDS_BETWEEN_LINES = 5


def measure(bundle: Bundle, device: Device, profile: Profile, settings: Settings) -> Report:
    record = device.record
    if record.model is not None and not record.model.startswith(profile.model):
        raise EdgekitError(f"the profile is for {profile.model}, and {record.name} is a {record.model}")
    if record.emulated:
        # An emulator has nothing to cool.
        profile = profile.model_copy(update={"most_repeats": 0})
    programs, before = device.install(), device.read_hardware()
    cores = before.choose_cores(profile.cores, profile.threads)
    specs, models, skipped = _usable_engines(bundle, programs, before.has_fp16)
    name = re.sub(r"[^\w-]", "_", bundle.folder.resolve().name, flags=re.ASCII)[:64]

    with tempfile.TemporaryDirectory(prefix="edgekit-") as scratch:
        engines = _write_samples(Path(scratch), bundle, specs, programs, settings)
        plan = plan_text(profile, cores, engines, before.spare_cores(profile.cores))
        Path(scratch, PLAN).write_text(plan, encoding="utf-8", errors="surrogateescape")
        inputs = models | {path.name: path for path in sorted(Path(scratch).iterdir())}
        with closing(device.conduct(name, inputs)) as lines:
            results = read_records(lines, {OURS.name, MAIN_BASELINE.name}, _progress(record.name, profile.rounds))
        after = device.read_hardware()
        skipped += [Skipped(name=name, reason=e.failure) for name, e in results.engines.items() if e.failure]
        summary = Summary(bundle, [spec for spec in specs if not results.engines[spec.name].failure], results)
        Path(scratch, _LAYER_NAMES).write_text(summary.layer_names_text(), encoding="utf-8")
        device.keep(name, {_LAYER_NAMES: Path(scratch, _LAYER_NAMES)})

    return Report(
        device=record,
        settings=settings,
        conditions=Conditions(
            wanted_cores=cores, cores=results.cores, before=before.state, after=after.state, rounds=results.rounds
        ),
        bundle=summary.bundle(),
        files=bundle.manifest.files,
        metrics=bundle.manifest.metrics,
        versions=package_versions("litert-lm-api", "MNN"),
        layers=summary.layers(),
        engines=summary.engines(),
        speedups=[] if record.emulated else summary.speedups(),
        skipped=skipped,
    )


def _usable_engines(
    bundle: Bundle, programs: Programs, has_fp16: bool
) -> tuple[list[EngineSpec], dict[str, Path], list[Skipped]]:
    specs, models, skipped = [], {}, []
    for spec in ENGINES:
        if spec.precision == "fp16" and not has_fp16:
            continue
        if spec.runtime == "litert":
            models[spec.model_on_device] = bundle.file(spec.file)
        else:
            try:
                if programs.why_no_mnn:
                    raise EdgekitError(programs.why_no_mnn)
                models[spec.model_on_device] = mnn_file(bundle.file(spec.file), sparse=spec.file == files.MODEL_ONNX)
            except EdgekitError as error:
                skipped.append(Skipped(name=spec.name, reason=str(error)))
                continue
        specs.append(spec)
    return specs, models, skipped


def _write_samples(
    folder: Path, bundle: Bundle, specs: Sequence[EngineSpec], programs: Programs, settings: Settings
) -> dict[str, PlannedEngine]:
    sample = bundle.sample()
    sample[files.SAMPLE_INPUT].tofile(folder / INPUT)
    engines = {}
    for spec in specs:
        expected = f"{spec.file}.expected"
        sample[spec.file].tofile(folder / expected)
        engines[spec.name] = PlannedEngine(
            spec.tolerance, expected, spec.command(programs, settings.threads, settings.isa)
        )
    return engines


def _progress(device: str, rounds: int) -> Callable[[RoundRecord], None]:
    done = 0

    def on_round(record: RoundRecord) -> None:
        nonlocal done
        done += record.counts
        if not record.counts:
            say(f"{device}: throttled by {record.slowdown:.0%}; cooling down to repeat the round")
        elif done == 1 or done % _ROUNDS_BETWEEN_LINES == 0:
            say(f"{device}: round {done}/{rounds}")

    return on_round
