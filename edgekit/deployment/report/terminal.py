"""A latency report as text."""

from collections.abc import Sequence

from tabulate import SEPARATING_LINE

from edgekit.core.errors import printable
from edgekit.deployment.report import findings, levels, points
from edgekit.deployment.report.decision import decide
from edgekit.deployment.report.hot_spots import hot_spots
from edgekit.deployment.report.rows import layer_rows
from edgekit.deployment.report.schema import Report
from edgekit.deployment.report.table import percent, table


def format_report(report: Report) -> str:
    return "\n\n\n".join(map(_format_device, report.per_device()))


def _format_device(report: Report) -> str:
    settings, conditions = report.settings, report.conditions
    title = (
        f"{findings.device_title(report.device)}, {settings.threads} thread{'s' * (settings.threads > 1)},"
        f" {settings.rounds} interleaved rounds; median times in ms"
    )
    notes = findings.gpu_notes(report)
    if report.device.model:
        notes += [
            f"Before: {findings.state_text(conditions.before)}",
            f"After: {findings.state_text(conditions.after)}",
        ]
    notes += findings.warnings(report)
    ship = decide([report]).text()
    parts = [
        ship,
        title,
        _layer_table(report),
        _total_table(report),
        _caption_table(report),
        _points_table(report),
        _levels_table(report),
        _hot_spots(report),
        "\n".join(notes),
        findings.verdict(report),
        # Again, since the layers have pushed the top off the screen.
        ship,
        printable(points.budget_text(report)),
    ]
    return "\n\n".join(filter(None, parts))


def _time(ms: float) -> str:
    return f"{ms:.3f}" if ms else "-"


def _layer_table(report: Report) -> str:
    rows: list[Sequence[str] | str] = [
        [printable(row.title), percent(row.sparsity), row.kernel, *map(_time, row.times)] for row in layer_rows(report)
    ]
    rows += [SEPARATING_LINE, ["sum of layers", "", "", *(_time(engine.layers_sum_ms) for engine in report.engines)]]
    headers = ["layer", "sparsity", "kernel", *(engine.name for engine in report.engines)]
    return table(headers, rows, numbers={1, *range(3, len(headers))})


def _hot_spots(report: Report) -> str:
    engine = findings.main_engine(report)
    lines = [printable(f"  {spot.layer}, {spot.share:.0%}: {spot.advice}") for spot in hot_spots(report, engine)]
    return "\n".join([f"What costs most in {printable(engine.name)}:", *lines]) if lines else ""


def _caption_table(report: Report) -> str:
    speedups = findings.token_speedup_texts(report)
    rows = [
        [
            engine.name,
            *(f"{ms:.3f}" for ms in (times.encoder_ms, times.token_ms, times.search_ms, engine.median_ms)),
            speedups.get(engine.name, ""),
            printable(times.text),
        ]
        for engine in report.engines
        if (times := engine.caption)
    ]
    headers = [
        "engine",
        "encoder",
        "per token",
        "its search",
        "per caption",
        "speed-up per token" * bool(speedups),
        "caption",
    ]
    return f"{table(headers, rows, numbers=range(1, 5))}\n{findings.caption_note(report)}" if rows else ""


def _points_table(report: Report) -> str:
    if not report.points:
        return ""
    headers, *rows = ([*map(printable, row)] for row in points.points_table(report))
    return f"{table(headers, rows, numbers=range(1, len(headers)))}\n{points.early_exit_text(report)}"


def _levels_table(report: Report) -> str:
    rows = levels.levels_table(report)
    return f"{table(levels.HEADERS, rows, numbers=range(3, len(levels.HEADERS)))}\n{levels.NOTE}" if rows else ""


def _total_table(report: Report) -> str:
    rows = [
        [
            engine.title,
            *(f"{ms:.3f}" for ms in (engine.median_ms, engine.p90_ms)),
            *(f"{ms:.1f}" for ms in (engine.load_ms, engine.first_inference_ms)),
            f"{engine.peak_memory_bytes / 1e6:.1f}",
            f"{engine.relative_error:.0e}",
            findings.speedup_cell(report, engine.name),
        ]
        for engine in report.engines
    ]
    last = "edgekit's speed-up in that precision (95% interval)" if report.speedups else ""
    return table(["engine", "median", "p90", "load", "first run", "peak MB", "error", last], rows, numbers=range(1, 7))
