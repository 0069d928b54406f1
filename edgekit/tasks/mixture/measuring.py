"""Has a device time a mixture's operating points and early exits, and picks the point for a budget."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import stage_names
from edgekit.bundle.manifest import EarlyExit, MixtureRecord
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.benchmark import Benchmark
from edgekit.deployment.bench.model_under_test import ONE_NETWORK_ON_A_GPU, ModelUnderTest
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.engines.table import OURS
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
        points, early_exit = _measure_points(self.bundle, self._early_exit, benchmark, delegate_options, files)
        budget = self._budget_ms and fit_budget(self.bundle, points, self._budget_ms, benchmark.is_emulated)
        return {"points": points, "early_exit": early_exit, "budget": budget}


def _measure_points(
    bundle: Bundle,
    early_exit: EarlyExit,
    benchmark: Benchmark,
    delegate_options: Mapping[str, str],
    files: Mapping[str, Path],
) -> tuple[list[PointTimes], EarlyExitTimes]:
    """All in one process, as in an app that changes speed between frames."""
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
    results = benchmark.run(candidates, files, required=candidates, with_layers=False).engines
    timed = [
        PointTimes(
            **point.model_dump(include={"id", "flops", "exit", "metrics", "validation"}),
            median_ms=_median(results[point.id]),
            p90_ms=float(np.percentile(results[point.id].totals, 90)),
            **json.loads(results[point.id].replies["check"]),
        )
        for point in points
    ]
    exits_ms = [_median(results[name]) for name in stages]
    return timed, EarlyExitTimes(
        **early_exit.model_dump(),
        exits_ms=exits_ms,
        mean_ms=float(np.dot(early_exit.shares, exits_ms)),
        sample_exit=outcomes[_ON_SAMPLE].exit,
        sample_ms=_median(results[_ON_SAMPLE]),
    )


def fit_budget(bundle: Bundle, timed: Sequence[PointTimes], budget_ms: float, is_emulated: bool) -> Budget:
    fitting = {point.id for point in timed if point.p90_ms <= budget_ms and not is_emulated}
    chosen = most_accurate(point for point in bundle.manifest.points if point.id in fitting).id if fitting else None
    return Budget(ms=budget_ms, point=chosen, fastest=min(timed, key=lambda point: point.p90_ms).id)


def _median(results: EngineResults) -> float:
    return float(np.median(results.totals))
