"""A report as one page that needs no other file and no script."""

from dataclasses import dataclass

import numpy as np

from edgekit.deployment.report import findings, levels, points
from edgekit.deployment.report.cards import cards
from edgekit.deployment.report.decision import decide
from edgekit.deployment.report.hot_spots import hot_spots
from edgekit.deployment.report.rows import layer_rows
from edgekit.deployment.report.schema import Report
from edgekit.deployment.report.table import percent
from edgekit.deployment.report.templates import render

HISTOGRAM_BINS = 80


@dataclass(frozen=True)
class _Distribution:
    """Every engine's runs on one axis from zero to `longest`. Bars are shares of each engine's tallest."""

    longest: float
    bars: dict[str, list[float]]


def render_html(report: Report) -> str:
    helpers = {"findings": findings, "layer_rows": layer_rows, "distribution": _distribution, "percent": percent}
    helpers |= {"cards": cards, "decide": decide, "hot_spots": hot_spots}
    return render("page.html.jinja", reports=report.per_device(), points=points, levels=levels, **helpers)


def _distribution(report: Report) -> _Distribution:
    # A few very slow runs would squeeze the rest, so they go in the last bin.
    longest = 1.25 * max(engine.p90_ms for engine in report.engines)
    bars = {}
    for engine in report.engines:
        counts = np.histogram(np.minimum(engine.rounds_ms, longest), HISTOGRAM_BINS, (0, longest))[0]
        bars[engine.name] = (counts / counts.max()).tolist()
    return _Distribution(longest, bars)
