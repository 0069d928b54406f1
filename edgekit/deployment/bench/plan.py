"""The plan that the scheduler follows on the device. runtime/bench/scheduler/plan.h gives its format."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edgekit.deployment.bench.profile import Profile

PLAN, INPUT = "plan.tsv", "input.bin"
FEWEST_RUNS = 2
# Bounds the records of a tiny model.
SHORTEST_RUN_MS = 1


class PlannedEngine(NamedTuple):
    tolerance: float
    expected_file: str
    command: Sequence[str]
    selection: str | None = None


def plan_text(
    profile: Profile,
    cores: Sequence[int],
    engines: Mapping[str, PlannedEngine],
    spare_cores: Sequence[int] = (),
    with_layers: bool = True,
    with_stages: bool = False,
) -> str:
    rows: list[Sequence[object]] = [
        ("rounds", profile.rounds),
        ("warm_up_runs", profile.warm_up_runs),
        ("turn_ms", profile.turn_ms),
        ("fewest_runs", FEWEST_RUNS),
        ("most_runs", max(FEWEST_RUNS, math.ceil(profile.turn_ms / SHORTEST_RUN_MS))),
        ("slowdown_limit", profile.throttle_percent / 100),
        ("most_repeats", profile.most_repeats),
        ("cool_down_s", profile.cool_down_s),
        ("engine_timeout_s", profile.engine_timeout_s),
        *([] if with_layers else [("totals_only", 1)]),
        *([("with_stages", 1)] if with_stages else []),
        *(("core", core) for core in cores),
        *(("spare_core", core) for core in spare_cores),
    ]
    for name, engine in engines.items():
        rows.append(("engine", name, engine.tolerance, engine.expected_file, *engine.command))
        rows += [("select", engine.selection)] if engine.selection else []
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)
