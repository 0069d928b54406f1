"""Choosing operating points, and the threshold of early exits, on validation data."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.core.progress import track
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.rules import Pruner
from edgekit.tasks.mixture.settings import MOST_POINTS
from edgekit.tasks.tallies import Tallies, metric

# Each candidate has at most this share of the FLOPs of the one before it.
SHRINK = 0.88
# Nobody would ship a network with less than this share of the whole mixture's score.
LEAST_SHARE_OF_SCORE = 0.6
# What the default point, and leaving early, may lose against the whole mixture.
TOLERATED_LOSS = 0.005
# Stages copy their features and score every exit, which took half as long again for each FLOP in a segmenter.
MOST_FLOPS_LEAVING_EARLY = 2 / 3
_THRESHOLDS = np.linspace(0, 1, 201)


class Candidate(NamedTuple):
    network: Network
    flops: int
    score: float


def candidates(pruner: Pruner, score: Callable[[Network], float]) -> Iterator[Candidate]:
    """Of every exit. The first is the whole mixture."""
    floor = None
    for end in track(pruner.grid.exits[::-1], "searching for operating points"):
        for network in pruner.sequence(Network.whole(end), SHRINK):
            found = Candidate(network, pruner.grid.flops(network), score(network))
            floor = LEAST_SHARE_OF_SCORE * found.score if floor is None else floor
            if found.score < floor:
                break
            yield found


def frontier(found: Iterable[Candidate]) -> list[Candidate]:
    """Those that beat every cheaper one, cheapest first."""
    best: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: (candidate.flops, -candidate.score)):
        if not best or candidate.score > best[-1].score:
            best.append(candidate)
    return best


def choose_points(found: list[Candidate]) -> list[Candidate]:
    """The frontier, thinned where its FLOPs lie closest, and then the whole mixture as the reference."""
    whole = found[0]
    points = [candidate for candidate in frontier(found) if candidate != whole]
    while len(points) >= MOST_POINTS:
        spans = [math.log(after.flops / before.flops) for before, after in zip(points, points[2:], strict=False)]
        del points[1 + int(np.argmin(spans))]
    return [*points, whole]


def default_point(points: list[Candidate]) -> Candidate:
    return next(point for point in points if point.score >= points[-1].score - TOLERATED_LOSS)


def exits_taken(confidences: NDArray[np.float32], threshold: float) -> NDArray[np.intp]:
    """`confidences` is by exit and image. Exits count from 0."""
    is_sure = confidences >= threshold
    is_sure[-1] = True
    taken: NDArray[np.intp] = is_sure.argmax(0)
    return taken


def choose_threshold(confidences: NDArray[np.float32], tallies: Tallies) -> float:
    """The lowest from which on the loss is tolerated. `tallies` is by exit and image."""
    images, least = np.arange(confidences.shape[1]), metric(tallies[-1]) - TOLERATED_LOSS
    chosen = 1.0
    for threshold in _THRESHOLDS[::-1]:
        if metric(tallies[exits_taken(confidences, threshold), images]) < least:
            break
        chosen = round(float(threshold), 3)
    return chosen
