"""A mixture's measured points, in the forms that the terminal and the page share."""

from collections.abc import Mapping

from edgekit.bundle.metrics import METRICS
from edgekit.deployment.report.plot import Mark, Series, render_plot
from edgekit.deployment.report.schema import Report
from edgekit.deployment.report.table import percent


def score_of(metrics: Mapping[str, float]) -> float:
    return next(iter(metrics.values()))


def title_of(metrics: Mapping[str, object]) -> str:
    name = next(iter(metrics))
    return METRICS[name].title if name in METRICS else name


def points_table(report: Report) -> list[list[str]]:
    """The first row has the headers."""
    return [
        ["point", "exit", "MFLOPs", "validation", title_of(report.points[0].metrics), "median ms", "p90 ms"],
        *(
            [
                point.id,
                str(point.exit),
                f"{point.flops / 1e6:.1f}",
                *(percent(score_of(scores)) for scores in (point.validation, point.metrics)),
                *(f"{ms:.3f}" for ms in (point.median_ms, point.p90_ms)),
            ]
            for point in report.points
        ),
    ]


def points_series(report: Report) -> list[Series]:
    assert report.early_exit
    return [
        Series("operating points", [Mark(p.median_ms, score_of(p.metrics), p.id) for p in report.points]),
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
    point = next(point for point in report.points if point.id == (budget.point or budget.fastest))
    if budget.point is None:
        return f"No point fits {budget.ms:g} ms. The fastest, {point.id}, takes {point.p90_ms:.3f} ms at p90."
    return (
        f"The most accurate point within {budget.ms:g} ms is {point.id}: {point.p90_ms:.3f} ms at p90, and a"
        f" {title_of(point.metrics)} of {percent(score_of(point.metrics))}."
    )
