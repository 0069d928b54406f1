"""A speed-up and its interval."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000

Rounds = Sequence[Sequence[float]]


def speedup(engine: Rounds, baseline: Rounds, are_paired: bool = True) -> tuple[float, tuple[float, float]]:
    """The ratio of median times, and its 95% bootstrap interval.

    Whole rounds are resampled, because runs that are close in time are alike. If `are_paired`, the two engines
    took turns in the same rounds.
    """
    ours, theirs = np.array(engine), np.array(baseline)
    random = np.random.default_rng(0)
    draws = random.integers(len(ours), size=(RESAMPLES, len(ours)))
    others = draws if are_paired else random.integers(len(theirs), size=(RESAMPLES, len(theirs)))
    ratios = [np.median(theirs[other]) / np.median(ours[draw]) for draw, other in zip(draws, others, strict=True)]
    low, high = np.percentile(ratios, [2.5, 97.5])
    return float(np.median(theirs) / np.median(ours)), (float(low), float(high))
