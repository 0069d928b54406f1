"""Scores against a cost, as an SVG picture. The cost's axis is logarithmic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgekit.deployment.report.templates import render

WIDTH, HEIGHT = 720, 380
LEFT, RIGHT, TOP, BOTTOM = 56, 700, 34, 336
_MARGIN = 0.06
_MOST_TICKS = 8


class Mark(NamedTuple):
    cost: float
    score: float
    label: str = ""
    is_hollow: bool = False
    detail: str = ""
    is_label_below: bool = False


class Series(NamedTuple):
    name: str
    marks: Sequence[Mark]
    is_joined: bool = True


def render_plot(
    series: Sequence[Series], cost_title: str, score_title: str, limit: float | None = None, is_share: bool = True
) -> str:
    """`limit` is a cost to draw a line at, if it is in view. A share is shown in percent."""
    marks = [mark for one in series for mark in one.marks]
    costs, scores = _widened([math.log10(mark.cost) for mark in marks]), _widened([mark.score for mark in marks])
    least = (scores[1] - scores[0]) / _MOST_TICKS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(times * unit for times in (1, 2, 5, 10, 20) if times * unit >= least)
    multiples = (1, 2, 5) if costs[1] - costs[0] > 1 else (1, 1.5, 2, 3, 4, 5, 7)
    rounded = [
        multiple * 10.0**power for power in range(math.floor(costs[0]), math.ceil(costs[1])) for multiple in multiples
    ]

    def in_view(cost: float) -> bool:
        return costs[0] <= math.log10(cost) <= costs[1]

    return render(
        "plot.svg.jinja",
        series=series,
        titles=(cost_title, score_title),
        frame={"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        x=lambda cost: round(float(np.interp(math.log10(cost), costs, (LEFT, RIGHT))), 1),
        y=lambda score: round(float(np.interp(score, scores, (BOTTOM, TOP))), 1),
        cost_ticks=list(filter(in_view, rounded)),
        score_ticks=[
            step * n
            for n in range(math.ceil(scores[0] / step), math.floor(scores[1] / step) + 1)
            if 0 <= step * n <= 1 or not is_share
        ],
        score_text=lambda score: f"{100 * score:.4g}%" if is_share else f"{score:.4g}",
        limit=limit if limit and in_view(limit) else None,
    )


def _widened(values: Sequence[float]) -> tuple[float, float]:
    margin = _MARGIN * max(max(values) - min(values), 0.05)
    return min(values) - margin, max(values) + margin
