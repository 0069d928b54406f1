"""Times engines in turns, so that whatever slows the machine slows them alike."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from edgekit.devices.engine import Engine, Event
from edgekit.errors import EdgekitError
from edgekit.progress import track

WARM_UP_RUNS = 5
TURN_MS = 60
FEWEST_RUNS, MOST_RUNS = 2, 50


@dataclass
class Samples:
    runs_per_round: int = 0
    totals: list[list[float]] = field(default_factory=list)
    profiles: list[list[Event]] = field(default_factory=list)
    failure: str | None = None


def run_rounds(engines: Mapping[str, Engine], rounds: int) -> dict[str, Samples]:
    """Each round makes one pass over the engines for totals, with profiling off, and one for layers.

    An engine that fails drops out, and the others go on.
    """
    samples = {name: Samples() for name in engines}
    names = list(engines)
    for number in track(range(rounds), "timing"):
        first = number % len(names)
        for take_turn in (_time_totals, _time_layers):
            for name in names[first:] + names[:first]:
                try:
                    if samples[name].failure is None:
                        take_turn(engines[name], samples[name])
                except EdgekitError as error:
                    samples[name].failure = str(error)
    return samples


# The first run of each turn is dropped: it only brings the engine back into the caches.


def _time_totals(engine: Engine, samples: Samples) -> None:
    if not samples.runs_per_round:
        typical = statistics.median(engine.time(WARM_UP_RUNS))
        samples.runs_per_round = min(MOST_RUNS, max(FEWEST_RUNS, round(TURN_MS / max(typical, 1e-3))))
    samples.totals.append(engine.time(1 + samples.runs_per_round)[1:])


def _time_layers(engine: Engine, samples: Samples) -> None:
    samples.profiles += engine.profile(1 + samples.runs_per_round // 2)[1:]
