import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from edgekit.api.measured import open_measured
from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.records import Record
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import (
    DEFAULT_PROFILE,
    DEFAULT_TRIALS,
    DEFAULT_TUNING_FILE,
    LARGEST_TUNING_FILE,
    MOST_TRIALS,
    given_path,
)
from edgekit.deployment.adb.discovery import HOST, choose_devices, choose_transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.bench.benchmark import Benchmark
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.bench.records import EngineFailedError
from edgekit.deployment.bench.tuning import TunedEngine, Tuner, tuning_text
from edgekit.deployment.devices.opening import open_device
from edgekit.deployment.engines.table import engines_for
from edgekit.deployment.report.findings import device_title
from edgekit.deployment.report.schema import DeviceRecord, Skipped
from edgekit.tasks.table import task_of


class Tuning(Record):
    file: str
    device: DeviceRecord
    threads: int
    engines: list[TunedEngine]
    skipped: list[Skipped]


@enough_memory()
def tune(
    bundle: str | Path,
    *,
    device: str | None = None,
    output: str | Path = DEFAULT_TUNING_FILE,
    trials: int = DEFAULT_TRIALS,
    profile: str | Path = DEFAULT_PROFILE,
    threads: int | None = None,
    rounds: int | None = None,
    isa: str = "auto",
    transport: str = "auto",
    app: bool = False,
    apk: str | Path | None = None,
    litert_lib: str | Path | None = None,
    runtime: str | Path | None = None,
    backend: str = "cpu",
) -> Tuning:
    """Time `trials` more tilings of each convolution on one device, and write the best to the file `output`.

    `bundle` may also be a TFLite file.
    The file covers every precision that the bundle and the device have. It is for `deploy` and the delegate's `tuning`.
    With `backend="gpu"`, a tiling is a tile and a work-group's size and shape.
    """
    if not 1 <= trials <= MOST_TRIALS:
        raise EdgekitError(f"trials is {trials}: expected 1 to {MOST_TRIALS}")
    if isa == "reference":
        raise EdgekitError("the reference kernel has nothing to tune; choose another isa")
    plan, destination = load_profile(profile, threads=threads, rounds=rounds), given_path(output, "output")
    libraries = LibraryChoice(*(None if path is None else Path(path) for path in (litert_lib, None, runtime)))

    with ExitStack() as stack:
        opened = stack.enter_context(open_measured(given_path(bundle, "bundle")))
        model = task_of(opened.manifest).under_test(opened)
        model.check_backend(backend)
        if model.why_no_tuning:
            raise EdgekitError(model.why_no_tuning)
        link = choose_transport(transport)
        name, *others = choose_devices([device] if device else [], link)
        if others:
            raise EdgekitError("a tuning file is for one device: name it with --device")
        if (app or apk) and name == HOST:
            raise EdgekitError("the app runs on phones, and not on the host")
        _check_destination(destination)
        target = stack.enter_context(open_device(name, link, libraries, app, apk))
        if target.record.emulated:
            raise EdgekitError(f"{name} is emulated, and its times say nothing about a phone: tune on a real one")
        benchmark = Benchmark(opened, target, plan, model.steps)
        offered = engines_for(opened, benchmark.hardware.has_fp16, isa, backend)
        specs = [spec for spec in offered if spec.uses_delegate and spec.on_gpu == (backend == "gpu")]
        engines, skipped = [], []
        for spec in specs:
            tuner = Tuner(benchmark, spec, opened.file(spec.file), isa)
            try:
                engines.append(tuner.tune(trials))
            except EngineFailedError as error:
                if spec is specs[0]:
                    raise
                skipped.append(Skipped(name=spec.name, reason=str(error)))

    layers = [layer for engine in engines for layer in engine.layers]
    text = tuning_text(layers, f"{device_title(target.record)}; threads: {plan.threads}")
    with explained(f"cannot write {destination}"), scratch_folder(destination.parent) as scratch:
        Path(scratch, "tuning").write_text(text, encoding="utf-8")
        Path(scratch, "tuning").replace(destination)
    return Tuning(file=str(destination), device=target.record, threads=plan.threads, engines=engines, skipped=skipped)


def _check_destination(path: Path) -> None:
    """Fails now, and not after minutes of timing."""
    with explained(f"cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        if (path.is_symlink() or path.exists()) and not (path.is_file() and _holds_only_tuning(path)):
            raise EdgekitError(f"will not replace {path}, which is not a tuning file; choose another")


def _holds_only_tuning(path: Path) -> bool:
    """Or nothing. A page of notes may well mention the header."""
    with path.open("rb") as file:
        start = file.read(LARGEST_TUNING_FILE).decode("utf-8-sig", errors="replace")
    lines = (line.partition("#")[0].strip() for line in start.splitlines())
    return not start or bool(re.fullmatch(r"edgekit-tuning\s+\d+", next(filter(None, lines), "")))
