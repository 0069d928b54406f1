"""Adaptive average pooling for formats that lack it."""

import numpy as np
from numpy.typing import NDArray


def pooling_windows(length: int, size: int, later_axes: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each output, the places to gather and the share of each. A short window repeats its last, at no share."""
    numbers = np.arange(size)[:, None]
    starts, ends = numbers * length // size, -(-(numbers + 1) * length // size)
    places = starts + np.arange((ends - starts).max())
    shares = ((places < ends) / (ends - starts)).reshape(*places.shape, *[1] * later_axes)
    return np.minimum(places, ends - 1).astype(np.int32), shares.astype(np.float32)
