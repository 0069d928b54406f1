"""Has a device time a mixture's operating points and early exits, and picks the point for a budget."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import stage_names
from edgekit.bundle.manifest import EarlyExit, MixtureRecord, Point
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.bundle.tolerance import int8_tolerance
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.bench.benchmark import Benchmark, Candidate
from edgekit.deployment.bench.model_under_test import ONE_NETWORK_ON_A_GPU, ModelUnderTest
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.engines.table import OURS, OURS_IN_INT8
from edgekit.deployment.report.schema import Budget, EarlyExitTimes, PointTimes
from edgekit.tasks.mixture.points import most_accurate
from edgekit.tasks.mixture.running import NEVER, Signatures

_ON_SAMPLE = "early-exit"


class MixtureUnderTest(ModelUnderTest):
    why_no_gpu = ONE_NETWORK_ON_A_GPU

    def __init__(self, bundle: Bundle, mixture: MixtureRecord) -> None:
        super().__init__(bundle)
        self.point, self._early_exit = mixture.default_point, mixture.early_exit
        self._budget_ms: float | None = None

    def set_budget(self, ms: float) -> None:
        if not 0 < ms < math.inf:
            raise EdgekitError(f"the budget is {ms}: expected a positive number of milliseconds")
        self._budget_ms = ms

    def measure_parts(
        self, benchmark: Benchmark, delegate_options: Mapping[str, str], files: Mapping[str, Path]
    ) -> dict[str, Any]:
        points, int8_points, early_exit = _measure(self.bundle, self._early_exit, benchmark, delegate_options, files)
        budget = self._budget_ms and fit_budget(
            self.bundle, points, self._budget_ms, benchmark.is_emulated, int8_points
        )
        return {"points": points, "int8_points": int8_points, "early_exit": early_exit, "budget": budget}


def _measure(
    bundle: Bundle,
    early_exit: EarlyExit,
    benchmark: Benchmark,
    delegate_options: Mapping[str, str],
    files: Mapping[str, Path],
) -> tuple[list[PointTimes], list[PointTimes], EarlyExitTimes]:
    """Each file's in one process, as in an app that changes speed between frames."""
    points, stages = bundle.manifest.points, stage_names(len(early_exit.shares))
    chains = {point.id: ([point.id], NEVER) for point in points}
    chains |= {name: (stages[:count], NEVER) for count, name in enumerate(stages, 1)}
    chains[_ON_SAMPLE] = (stages, early_exit.threshold)
    stock, ours = Signatures(bundle.file(OURS.file)), benchmark.candidate(OURS, **delegate_options)
    outcomes = {key: stock.run(names, benchmark.sample[SAMPLE_INPUT], limit) for key, (names, limit) in chains.items()}
    candidates = {
        key: ours._replace(
            output=f"chain-{number}", expected=outcomes[key].scores, selection=" ".join([str(limit), *names])
        )
        for number, (key, (names, limit)) in enumerate(chains.items())
    }
    quantised = points if OURS_IN_INT8.file in files else []
    if quantised:
        stock, ours = Signatures(files[OURS_IN_INT8.file]), benchmark.candidate(OURS_IN_INT8, **delegate_options)
    for number, point in enumerate(quantised):
        scores = stock.run([point.id], benchmark.sample[SAMPLE_INPUT]).scores
        tolerance = int8_tolerance(scores, outcomes[point.id].scores)
        candidates[f"{point.id}-int8"] = Candidate(
            f"int8-{number}", scores, tolerance, ours.command, f"{NEVER} {point.id}"
        )
    results = benchmark.run(candidates, files, required=chains, with_layers=False).engines
    if failure := next(filter(None, (engine.failure for engine in results.values())), None):
        say(f"warning: the points are not timed in int8, as one failed: {failure}")
        quantised = []
    timed = [_point_times(point, point.metrics, results[point.id]) for point in points]
    in_int8 = [_point_times(point, point.int8_metrics, results[f"{point.id}-int8"]) for point in quantised]
    exits_ms = [_median(results[name]) for name in stages]
    return (
        timed,
        in_int8,
        EarlyExitTimes(
            **early_exit.model_dump(),
            exits_ms=exits_ms,
            mean_ms=float(np.dot(early_exit.shares, exits_ms)),
            sample_exit=outcomes[_ON_SAMPLE].exit,
            sample_ms=_median(results[_ON_SAMPLE]),
        ),
    )


def _point_times(point: Point, metrics: dict[str, float], results: EngineResults) -> PointTimes:
    return PointTimes(
        **point.model_dump(include={"id", "flops", "exit", "validation"}),
        metrics=metrics,
        median_ms=_median(results),
        p90_ms=float(np.percentile(results.totals, 90)),
        **json.loads(results.replies["check"]),
    )


def fit_budget(
    bundle: Bundle, timed: Sequence[PointTimes], budget_ms: float, is_emulated: bool, in_int8: Sequence[PointTimes] = ()
) -> Budget:
    """A point is taken in int8 only if it does not fit in float."""
    fitting = {point.id for point in (*timed, *in_int8) if point.p90_ms <= budget_ms and not is_emulated}
    fastest = min((*timed, *in_int8), key=lambda point: point.p90_ms)
    if not fitting:
        return Budget(ms=budget_ms, point=None, fastest=fastest.id, is_int8=fastest not in timed)
    chosen = most_accurate(point for point in bundle.manifest.points if point.id in fitting).id
    is_int8 = next(point for point in timed if point.id == chosen).p90_ms > budget_ms
    return Budget(ms=budget_ms, point=chosen, fastest=fastest.id, is_int8=is_int8)


def _median(results: EngineResults) -> float:
    return float(np.median(results.totals))
