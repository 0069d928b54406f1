"""A speed-up and its interval."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000

Rounds = Sequence[Sequence[float]]


def speedup(engine: Rounds, baseline: Rounds) -> tuple[float, tuple[float, float]]:
    """The ratio of median times, and its 95% bootstrap interval.

    Whole rounds are resampled, the same for both, because runs that are close in time are alike.
    """
    ours, theirs = np.array(engine), np.array(baseline)
    draws = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    ratios = [np.median(theirs[draw]) / np.median(ours[draw]) for draw in draws]
    low, high = np.percentile(ratios, [2.5, 97.5])
    return float(np.median(theirs) / np.median(ours)), (float(low), float(high))
