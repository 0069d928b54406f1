"""What a report means, in sentences that the terminal and the page share."""

from collections.abc import Iterator, Sequence

from edgekit.core.errors import printable
from edgekit.deployment.report.levels import storage_text
from edgekit.deployment.report.schema import DeviceRecord, DeviceState, EngineRecord, Report, Speedup

LAYER_SUM_TOLERANCE = 0.15
LEAST_CHECKED_SHARE = 0.5
_THERMAL_STATUSES = {2: "moderate", 3: "severe", 4: "critical", 5: "emergency", 6: "shutdown"}


def device_title(device: DeviceRecord) -> str:
    details = [device.model, device.cpu, device.runs_in and f"in the {device.runs_in}", device.emulated and "EMULATED"]
    return printable(f"{device.name} ({', '.join(detail for detail in details if detail)})")


def speedup_text(speedup: Speedup) -> str:
    figure = f"{speedup.ratio:.2f}x" if speedup.is_measurable else "no measurable gain"
    return f"{figure} ({speedup.ci95[0]:.2f} to {speedup.ci95[1]:.2f})"


def speedup_cell(report: Report, baseline: str) -> str:
    if (speedup := report.speedup_over(baseline)) is None:
        return ""
    return speedup_text(speedup) + (
        "" if report.is_like_for_like(speedup) else f" in {report.engine(speedup.engine).precision}"
    )


def main_engine(report: Report) -> EngineRecord:
    """The fastest of those that the report is about."""
    ours = {report.engines[0].name, *(speedup.engine for speedup in report.speedups)}
    return min(map(report.engine, sorted(ours)), key=lambda engine: engine.median_ms)


def token_speedup_texts(report: Report) -> dict[str, str]:
    """edgekit's, by baseline."""
    return {item.baseline: speedup_text(item) for item in report.token_speedups if item.engine == "edgekit"}


def caption_note(report: Report) -> str:
    steps = max(engine.caption.steps for engine in report.engines if engine.caption)
    return f"Every engine takes {steps} steps. A layer marked x{steps} runs in each, and its time is for one."


def why_no_speedup(report: Report) -> tuple[str, str]:
    """In a word or two, and in full."""
    if report.device.emulated:
        return "Emulated", "This device is emulated. The outputs are right, but its times say nothing about a phone."
    if report.engines[0].is_software:
        return (
            "Software GPU",
            "This is a software GPU. The outputs are right, but its times are not a real one's.",
        )
    return "No GPU", "edgekit did not run on a GPU here, so its times are the CPU's."


def gpu_notes(report: Report) -> list[str]:
    notes = []
    for engine in report.engines:
        if gpu := engine.gpu:
            ops = ", ".join(f"{op.op} in {op.layer}" for op in gpu.cpu_ops)
            left = f"on the CPU: {ops}" if ops else "no op fell back to the CPU"
            kind, untimed = ", a software GPU" * gpu.software, "; it gives no layer times" * (not engine.layers_sum_ms)
            notes.append(f"{engine.name}: {gpu.precision} on {gpu.name}{kind}, through {gpu.api}; {left}{untimed}.")
    return [printable(note) for note in notes]


def verdict(report: Report) -> str:
    storage = [storage_text(report)] if report.levels else []
    if not report.speedups:
        return " ".join([why_no_speedup(report)[1], *storage])
    engines = dict.fromkeys(speedup.engine for speedup in report.speedups)
    first, *others = (_comparison(report, report.speedups_of(engine)) for engine in engines)
    if point := report.bundle.point:
        others.append(f"That is the point {point}, against the whole mixture.")
    if report.levels:
        others.append("That is at the middle level, with its kernels cached.")
    return printable(" ".join([*storage, f"On {report.device.model or 'the host'}, {first}", *others]))


def _comparison(report: Report, speedups: Sequence[Speedup]) -> str:
    """Against the first baseline in the engine's own precision, and against the fastest in any."""
    main = next(filter(report.is_like_for_like, speedups), speedups[0])
    closest = min(speedups, key=lambda item: item.ratio)
    text = f"{report.engine(main.engine).title} {_relation(main)} {report.engine(main.baseline).title}"
    if closest is main:
        return f"{text}, the fastest baseline measured."
    return f"{text}, and {_relation(closest)} the fastest baseline measured, {report.engine(closest.baseline).title}."


def _relation(speedup: Speedup) -> str:
    return f"runs at {speedup.ratio:.2f} times the speed of" if speedup.is_measurable else "has no measurable gain over"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def warnings(report: Report) -> list[str]:
    conditions = report.conditions
    skipped: dict[str, list[str]] = {}
    for item in report.skipped:
        skipped.setdefault(item.reason, []).append(item.name)
    found = [
        printable(f"{_listed(names)} {'were' if names[1:] else 'was'} skipped: {why}") for why, names in skipped.items()
    ]
    found += map(printable, report.bundle.original.notes if report.bundle.original else ())
    if unchecked := [engine for engine in report.engines if engine.checked_share < LEAST_CHECKED_SHARE]:
        shares = ", ".join(f"{engine.checked_share:.0%} in {printable(engine.name)}" for engine in unchecked)
        found.append(f"Few outputs could be checked ({shares}): the rest are near a tie, coarse, random or NaN.")
    if conditions.wanted_cores and conditions.cores != conditions.wanted_cores:
        found.append(f"The system ran the engines on cores {conditions.cores}, and not {conditions.wanted_cores}.")
    if report.settings.tuned_layers == 0:
        found.append("The tuning file gave no layer a tiling: it may be for another model, backend or instruction set.")
    return found if report.device.emulated else [*found, *_timing_warnings(report)]


def _timing_warnings(report: Report) -> Iterator[str]:
    conditions = report.conditions
    counted = [entry for entry in conditions.rounds if entry.counts]
    if conditions.screen_slept:
        yield "The phone's screen went off, which slows its cores: unlock it, keep it on a cable, and measure again."
    if status := _THERMAL_STATUSES.get(conditions.after.thermal_status or 0):
        yield f"At the end, Android's own thermal status was {status}."
    if repeated := len(conditions.rounds) - len(counted):
        yield f"Rounds repeated because the CPU was throttled: {repeated}."
    if throttled := [entry.slowdown for entry in counted if entry.measured and entry.throttled]:
        yield f"Throttled rounds that count: {len(throttled)}, with the CPU up to {max(throttled):.0%} slower."
    if unmeasured := sum(not entry.measured for entry in counted):
        yield f"Rounds that count, and may be throttled since the system withheld the reference core: {unmeasured}."
    sums = [(engine.name, engine.layers_sum_ms / engine.median_ms) for engine in report.engines if engine.layers_sum_ms]
    if off := [f"{share:.0%} in {name}" for name, share in sums if abs(share - 1) > LAYER_SUM_TOLERANCE]:
        yield (
            f"The layers do not add up to the total ({', '.join(off)}), so read them with care: the device may be"
            " busy, or the layers too short to time."
        )


def state_text(state: DeviceState) -> str:
    parts = [
        state.cpu_celsius is not None and f"CPU {state.cpu_celsius:.0f} C",
        state.core_mhz and "cores at " + "/".join(str(mhz) for _, mhz in sorted(state.core_mhz.items())) + " MHz",
        state.battery_percent is not None and f"battery {state.battery_percent}%",
        state.battery_celsius is not None and f"battery {state.battery_celsius:.0f} C",
        state.charging and "charging",
    ]
    return ", ".join(part for part in parts if isinstance(part, str)) or "not known"
