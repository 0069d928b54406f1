"""Two runs, engine by engine and layer by layer."""

from pathlib import Path

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, read_json_record
from edgekit.core.errors import EdgekitError, printable
from edgekit.core.records import Record
from edgekit.deployment.report.schema import FORMAT, REPORT_JSON, Report
from edgekit.deployment.report.table import table


class Change(Record):
    """`layer` is None for an engine's total. A time is None in a run that lacks it."""

    device: str
    engine: str
    layer: str | None
    before_ms: float | None
    after_ms: float | None
    percent: float | None


class Comparison(Record):
    changes: list[Change]
    warnings: list[str]
    too_slow: list[Change]
    engine: str = "edgekit"  # the one that the limit is for


def read_report(path: Path) -> Report:
    """From report.json, or the folder that holds it."""
    return read_json_record(path / REPORT_JSON if path.is_dir() else path, Report, FORMAT)


def compare(before: Report, after: Report, limit_percent: float | None) -> Comparison:
    changes, warnings = list[Change](), _model_differences(before, after)
    main = "edgekit-gpu" if before.settings.backend == after.settings.backend == "gpu" else "edgekit"
    for old, new in _pairs(before, after, warnings):
        if flaw := _flaw(old, main) or _flaw(new, main):
            if limit_percent is not None:
                raise EdgekitError(f"{new.device.name} {flaw} in one of the runs, so its times cannot pass or fail")
            warnings.append(f"{new.device.name} {flaw}, so its changes say nothing about a phone.")
        warnings += setting_differences(old, new)
        old_times, new_times = _times(old), _times(new)
        for engine, layer in old_times | new_times:
            was, now = old_times.get((engine, layer)), new_times.get((engine, layer))
            percent = 100 * (now / was - 1) if was and now else None
            changes.append(
                Change(device=new.device.name, engine=engine, layer=layer, before_ms=was, after_ms=now, percent=percent)
            )
    totals = [change for change in changes if change.engine == main and change.layer is None]
    too_slow = [change for change in totals if limit_percent is not None and (change.percent or 0) > limit_percent]
    return Comparison(changes=changes, warnings=list(dict.fromkeys(warnings)), too_slow=too_slow, engine=main)


def _flaw(report: Report, name: str) -> str | None:
    engine = next((engine for engine in report.engines if engine.name == name), None)
    if report.device.emulated:
        return "is emulated"
    return f"did not run {name}" if engine is None else "has a software GPU" if engine.is_software else None


def format_comparison(comparison: Comparison) -> str:
    def rows(changes: list[Change]) -> list[list[str]]:
        return [
            [
                printable(change.device),
                printable(change.layer or change.engine),
                *(f"{ms:.3f}" if ms else "-" for ms in (change.before_ms, change.after_ms)),
                "" if change.percent is None else f"{change.percent:+.1f}%",
            ]
            for change in changes
        ]

    layers = [change for change in comparison.changes if change.layer and change.engine == comparison.engine]
    totals = [change for change in comparison.changes if change.layer is None]
    tables = [
        table(["device", title, "before ms", "after ms", "change"], rows(changes), numbers={2, 3, 4})
        for title, changes in [(f"{comparison.engine}'s layer", layers), ("engine", totals)]
    ]
    return "\n\n".join(filter(None, [*tables, "\n".join(map(printable, comparison.warnings))]))


def _pairs(before: Report, after: Report, warnings: list[str]) -> list[tuple[Report, Report]]:
    if not before.others and not after.others:
        return [(before, after)]
    old, new = ({entry.device.name: entry for entry in report.per_device()} for report in (before, after))
    if not old.keys() & new.keys():
        raise EdgekitError(f"the runs share no device: one has {', '.join(old)}, and the other {', '.join(new)}")
    warnings += [f"{name} is in only one of the runs." for name in sorted(old.keys() ^ new.keys())]
    return [(old[name], new[name]) for name in old if name in new]


def _model_differences(old: Report, new: Report) -> list[str]:
    if old.files.get(MODEL_TFLITE) == new.files.get(MODEL_TFLITE):
        return []
    hashes = old.bundle.model_sha256, new.bundle.model_sha256
    is_same = hashes[0] == hashes[1] if all(hashes) else old.files.get(DENSE_TFLITE) == new.files.get(DENSE_TFLITE)
    what = "different bundles of one model" if is_same else "different models"
    return [
        f"These are {what}: {old.bundle.title}, then {new.bundle.title}. Their accuracy may differ too;"
        " --choose sets it beside their times."
    ]


def setting_differences(old: Report, new: Report) -> list[str]:
    def setting(report: Report) -> dict[str, object]:
        device, gpu = report.device, report.engines[0].gpu
        return {
            "device": device.model or device.cpu,
            "place": device.runs_in or "host",
            "number of threads": report.settings.threads,
            "backend": report.settings.backend,
            "GPU": gpu and f"{gpu.name} with driver {gpu.driver}",
            "profile": report.settings.profile,
        }

    now = setting(new)
    return [f"The {key} differs: {was}, then {now[key]}." for key, was in setting(old).items() if was != now[key]]


def _times(report: Report) -> dict[tuple[str, str | None], float]:
    times: dict[tuple[str, str | None], float] = {}
    for engine in report.engines:
        times[engine.name, None] = engine.median_ms
        times |= {(engine.name, layer.name): layer.median_ms for layer in engine.layers if layer.median_ms}
    return times
