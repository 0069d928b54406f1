from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

from edgekit.api.measured import open_measured
from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import DEFAULT_PROFILE, DEFAULT_REPORT_FOLDER, LARGEST_TUNING_FILE, given_path
from edgekit.deployment.adb.discovery import HOST, choose_devices, choose_transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.bench.measure import measure
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.devices.opening import open_device
from edgekit.deployment.report.destination import check_report_folder
from edgekit.deployment.report.html import render_html
from edgekit.deployment.report.schema import REPORT_HTML, REPORT_JSON, Report, Settings
from edgekit.tasks.table import task_of


@enough_memory()
def deploy(
    bundle: str | Path,
    *,
    device: str | Sequence[str] = (),
    output: str | Path = DEFAULT_REPORT_FOLDER,
    profile: str | Path = DEFAULT_PROFILE,
    threads: int | None = None,
    rounds: int | None = None,
    isa: str = "auto",
    transport: str = "auto",
    app: bool = False,
    apk: str | Path | None = None,
    litert_lib: str | Path | None = None,
    mnn_lib: str | Path | None = None,
    runtime: str | Path | None = None,
    tuning: str | Path | None = None,
    budget_ms: float | None = None,
    backend: str = "cpu",
) -> Report:
    """Measure a bundle against its dense baselines, and write `report.json` and `report.html` in `output`.

    `bundle` may also be a TFLite file, which is then its own baseline.
    `device` is `host`, a serial, HOST:PORT or `all`, or several of them; by default, the only phone.
    The report is the first device's, with those of the rest in `others`.
    With `budget_ms`, it names the most accurate of a mixture's points whose p90 fits.
    With `backend="gpu"`, the delegate's OpenCL kernels are measured against LiteRT's GPU accelerator.
    """
    plan = load_profile(profile, threads=threads, rounds=rounds)
    check_report_folder(output := given_path(output, "output"))
    settings = Settings(profile=Path(profile).stem, threads=plan.threads, rounds=plan.rounds, isa=isa, backend=backend)
    if tuning is not None and not (Path(tuning).is_file() and Path(tuning).stat().st_size <= LARGEST_TUNING_FILE):
        raise EdgekitError(f"{tuning} is not a file of at most 1 MB; expected one from 'edgekit tune'")
    libraries = LibraryChoice(*(None if path is None else Path(path) for path in (litert_lib, mnn_lib, runtime)))

    with ExitStack() as stack:
        opened = stack.enter_context(open_measured(given_path(bundle, "bundle")))
        model = task_of(opened.manifest).under_test(opened)
        model.check_backend(backend)
        if budget_ms is not None:
            model.set_budget(budget_ms)
        link = choose_transport(transport)
        names = choose_devices([device] if isinstance(device, str) else device, link)
        if (app or apk) and names == [HOST]:
            raise EdgekitError("the app runs on phones, and not on the host")
        # After a failure or Ctrl-C the connections close first, which ends the pool's threads; the error comes last.
        pool = stack.enter_context(ThreadPoolExecutor(len(names)))

        def measure_on(name: str) -> Report:
            return measure(model, devices[name], plan, settings, None if tuning is None else Path(tuning))

        devices = {name: stack.enter_context(open_device(name, link, libraries, app, apk)) for name in names}
        with explained(f"cannot write in {output}"):
            output.mkdir(parents=True, exist_ok=True)
            scratch = stack.enter_context(scratch_folder(output))
        phones = [name for name in names if name != HOST]
        if len(phones) > 1:
            measured = _results({pool.submit(measure_on, name) for name in phones})
        else:
            measured = [measure_on(name) for name in phones]
        # The host goes last and alone, since serving phones would disturb its times.
        measured += [measure_on(HOST)] if HOST in names else []
        first, *others = sorted(measured, key=lambda report: names.index(report.device.name))
        report = first.model_copy(update={"others": others})
        _write(report, scratch, output)
    return report


def _results(pending: set[Future[Report]]) -> list[Report]:
    """In short waits: a signal may go to another thread, and Python then handles it only once the main one wakes."""
    reports = []
    while pending:
        done, pending = wait(pending, timeout=0.1)
        reports += [future.result() for future in done]
    return reports


def _write(report: Report, scratch: Path, folder: Path) -> None:
    texts = {REPORT_JSON: report.model_dump_json(indent=2) + "\n", REPORT_HTML: render_html(report)}
    check_report_folder(folder)
    with explained(f"cannot write in {folder}"):
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8")
        for name in texts:
            (scratch / name).replace(folder / name)
