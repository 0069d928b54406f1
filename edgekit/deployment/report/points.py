"""A mixture's measured points, in the forms that the terminal and the page share."""

from collections.abc import Mapping

from edgekit.bundle.metrics import METRICS
from edgekit.deployment.report.plot import Mark, Series, render_plot
from edgekit.deployment.report.schema import PointTimes, Report
from edgekit.deployment.report.table import percent


def score_of(metrics: Mapping[str, float]) -> float:
    return next(iter(metrics.values()))


def title_of(metrics: Mapping[str, object]) -> str:
    name = next(iter(metrics))
    return METRICS[name].title if name in METRICS else name


def points_table(report: Report) -> list[list[str]]:
    """The first row has the headers."""
    rows = [["point", "exit", "MFLOPs", "validation", title_of(report.points[0].metrics), "median ms", "p90 ms"]]
    rows += [
        [point.id, str(point.exit), f"{point.flops / 1e6:.1f}", percent(score_of(point.validation)), *_figures(point)]
        for point in report.points
    ]
    if not report.int8_points:
        return rows
    in_int8 = [["in int8", "int8 median ms", "int8 p90 ms"], *map(_figures, report.int8_points)]
    return [row + more for row, more in zip(rows, in_int8, strict=True)]


def _figures(point: PointTimes) -> list[str]:
    return [percent(score_of(point.metrics)), f"{point.median_ms:.3f}", f"{point.p90_ms:.3f}"]


def points_series(report: Report) -> list[Series]:
    assert report.early_exit
    named = {"operating points": report.points, "in int8": report.int8_points}
    return [
        *(
            Series(name, [Mark(point.median_ms, score_of(point.metrics), point.id) for point in points])
            for name, points in named.items()
            if points
        ),
        Series("early exit, on average", [Mark(report.early_exit.mean_ms, score_of(report.early_exit.metrics))]),
    ]


def points_plot(report: Report) -> str:
    cost = "median ms" + ", emulated" * report.device.emulated
    limit = report.budget.ms if report.budget else None
    return render_plot(points_series(report), cost, title_of(report.points[0].metrics), limit)


def early_exit_text(report: Report) -> str:
    times = report.early_exit
    assert times
    exits = ", ".join(f"{share:.0%} after {ms:.3f} ms" for share, ms in zip(times.shares, times.exits_ms, strict=True))
    whole = report.points[-1]
    is_slower = times.mean_ms >= whole.median_ms and not report.device.emulated
    return (
        f"Stopping at a confidence of {times.threshold:g} gives a {title_of(times.metrics)} of"
        f" {percent(score_of(times.metrics))} in {times.mean_ms:.3f} ms on average. Of the validation images, {exits}."
    ) + f" That is no faster than the whole mixture, {whole.id}, so use a point instead." * is_slower


def budget_text(report: Report) -> str:
    if (budget := report.budget) is None:
        return ""
    if report.device.emulated:
        return "No point is chosen for the budget, since this device is emulated."
    points = report.int8_points if budget.is_int8 else report.points
    point = next(point for point in points if point.id == (budget.point or budget.fastest))
    name = point.id + " in int8" * budget.is_int8
    if budget.point is None:
        return f"No point fits {budget.ms:g} ms. The fastest, {name}, takes {point.p90_ms:.3f} ms at p90."
    return (
        f"The most accurate point within {budget.ms:g} ms is {name}: {point.p90_ms:.3f} ms at p90, and a"
        f" {title_of(point.metrics)} of {percent(score_of(point.metrics))}."
    )
