"""A latency report as text."""

from collections.abc import Sequence

from tabulate import SEPARATING_LINE

from edgekit.report.schema import EngineRecord, LayerTime, Report
from edgekit.report.table import percent, printable, table

LAYER_SUM_TOLERANCE = 0.15


def format_report(report: Report) -> str:
    device, settings = report.device, report.settings
    title = (
        f"{device.name} ({device.cpu}), {settings.threads} thread{'s' * (settings.threads > 1)},"
        f" {settings.rounds} interleaved rounds; median times in ms"
    )
    return "\n\n".join(
        filter(None, [title, _layer_table(report), _total_table(report), _notes(report), _verdict(report)])
    )


def _layer_table(report: Report) -> str:
    times = [{layer.name: layer for layer in engine.layers} for engine in report.engines]
    sparsity = {layer.name: layer.sparsity for layer in report.layers}
    rows: list[Sequence[str] | str] = [
        [
            printable(name),
            percent(sparsity.get(name)),
            _kernel(times[0].get(name)),
            *(_time(layers.get(name)) for layers in times),
        ]
        for name in dict.fromkeys([*sparsity, *(name for layers in times for name in layers)])
    ]
    rows += [SEPARATING_LINE, ["sum of layers", "", "", *(f"{engine.layers_sum_ms:.3f}" for engine in report.engines)]]
    headers = ["layer", "sparsity", "kernel", *(engine.name for engine in report.engines)]
    return table(headers, rows, numbers={1, *range(3, len(headers))})


def _kernel(layer: LayerTime | None) -> str:
    if layer is None:
        return ""
    return "(fused)" if layer.fused_into else layer.kernel


def _time(layer: LayerTime | None) -> str:
    return f"{layer.median_ms:.3f}" if layer and layer.median_ms else "-"


def _total_table(report: Report) -> str:
    speedups = {
        item.baseline: f"{item.ratio:.2f}x ({item.ci95[0]:.2f} to {item.ci95[1]:.2f})" for item in report.speedups
    }
    rows = [
        [
            engine.name + " *" * (engine.timer == "python"),
            f"{engine.median_ms:.3f}",
            f"{engine.p90_ms:.3f}",
            f"{engine.relative_error:.0e}",
            speedups.get(engine.name, ""),
        ]
        for engine in report.engines
    ]
    return table(["engine", "median", "p90", "error", "edgekit's speed-up (95% interval)"], rows, numbers={1, 2, 3})


def _notes(report: Report) -> str:
    notes = ["* timed from Python, in the same rounds"] if any(e.timer == "python" for e in report.engines) else []
    notes += [f"{item.name} was skipped: {printable(item.reason)}" for item in report.skipped]
    notes += [
        f"{engine.name}'s layers add up to {engine.layers_sum_ms / engine.median_ms:.0%} of its total, so read them"
        " with care: the machine may be busy, or the layers too short to time."
        for engine in report.engines
        if not _layers_add_up(engine)
    ]
    return "\n".join(notes)


def _layers_add_up(engine: EngineRecord) -> bool:
    return abs(engine.layers_sum_ms / engine.median_ms - 1) <= LAYER_SUM_TOLERANCE


def _verdict(report: Report) -> str:
    main, closest = report.speedups[0], min(report.speedups, key=lambda item: item.ratio)
    verdict = f"On this {report.device.name}, {main.engine} runs at {main.ratio:.2f} times the speed of {main.baseline}"
    if closest is main:
        return f"{verdict}, the fastest fp32 baseline."
    return f"{verdict}, and {closest.ratio:.2f} times that of the fastest fp32 baseline, {closest.baseline}."
