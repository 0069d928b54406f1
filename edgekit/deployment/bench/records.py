"""Reads the scheduler's records as they arrive. runtime/bench/scheduler/scheduler.h lists them."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from edgekit.core.errors import EdgekitError
from edgekit.deployment.devices.process import Event, Placement, cause_of_exit
from edgekit.deployment.devices.screen import ScreenWatch
from edgekit.deployment.report.schema import RoundRecord


class EngineFailedError(EdgekitError):
    """As against the device or the link to it."""


@dataclass
class EngineResults:
    replies: dict[str, Any] = field(default_factory=dict)  # the latest of each kind
    totals: list[list[float]] = field(default_factory=list)
    profiles: list[list[Event]] = field(default_factory=list)
    stages: list[dict[str, Any]] = field(default_factory=list)  # a captioner's, for each round
    log: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def placement(self) -> Placement:
        placement: Placement = json.loads(self.replies["describe"])
        return placement

    def raise_failure(self, name: str) -> None:
        if self.failure:
            raise EngineFailedError(f"the {name} engine failed: {self.failure}")


@dataclass
class Results:
    engines: dict[str, EngineResults] = field(default_factory=lambda: defaultdict(EngineResults))
    rounds: list[RoundRecord] = field(default_factory=list)
    cores: list[int] = field(default_factory=list)
    screen: ScreenWatch = field(default_factory=ScreenWatch)


def read_records(
    lines: Iterable[str], required: Collection[str], on_round: Callable[[RoundRecord], None] = lambda record: None
) -> Results:
    """Stops as soon as one of the `required` engines fails."""
    results, is_done = Results(), False
    for line in lines:
        # Among the records are the screen's state, and the warnings of Android's linker.
        if line.count("\t") < 2:
            results.screen.read(line)
            continue
        kind, name, value = line.rstrip("\n").split("\t", 2)
        if kind == "error":
            raise EdgekitError(value)
        if kind == "done":
            is_done = True
        elif kind == "cores":
            results.cores = sorted({*results.cores, *json.loads(value)})
        elif kind == "round":
            _end_round(results, RoundRecord.model_validate_json(value))
            on_round(results.rounds[-1])
        elif name:
            _add_to_engine(results.engines[name], kind, value)
            if name in required:
                results.engines[name].raise_failure(name)
    if not is_done:
        raise EdgekitError("the runner crashed before it had finished; try again")
    return results


def _add_to_engine(engine: EngineResults, kind: str, value: str) -> None:
    if kind == "log":
        engine.log.append(value)
    elif kind == "failed":
        ending = json.loads(value)
        engine.failure = cause_of_exit(_exit_code(ending["status"]), engine.log)
        if ending.get("timed_out"):
            engine.failure = "it did not answer in time; raise engine_timeout_s in a profile if it is only slow"
    else:
        # Parsed only once the round ends, as a crash can cut a line short.
        engine.replies[kind] = value


def _exit_code(status: int) -> int:
    """From Linux's encoding, which Python on Windows does not know. It is negative for a signal."""
    return -(status & 0x7F) or status >> 8


def _end_round(results: Results, record: RoundRecord) -> None:
    results.rounds.append(record)
    for engine in results.engines.values():
        if record.counts and not engine.failure:
            # The first run of a turn only brings the engine back into the caches.
            engine.totals.append(json.loads(engine.replies["time"])[1:])
            engine.profiles += json.loads(engine.replies.get("profile", "[]"))[1:]
            engine.stages += [json.loads(engine.replies["stages"])] if "stages" in engine.replies else []
