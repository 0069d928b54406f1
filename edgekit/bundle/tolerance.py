"""When two runs of one model count as giving the same answer."""

import numpy as np
from numpy.typing import NDArray

FP32_TOLERANCE = 1e-4
# Winograd convolutions, as in MNN and LiteRT's GPU path, come close to 1e-4.
# Dropping a fast peer would flatter edgekit.
WINOGRAD_TOLERANCE = 1e-3
# A device generates a Puppet-CNN's kernels itself, and rounds in its own way through every Euler step.
GENERATED_TOLERANCE = 1e-3
# fp16 keeps three digits, and a deep network magnifies each layer's rounding.
FP16_TOLERANCE = 5e-2
INT8_TOLERANCES = (5e-2, 0.5)
# A model that magnifies float32's rounding beyond this has no one answer to compare with.
MOST_ROUNDING = 1e-2
# Two orders of summing draw the rounding afresh, and their largest errors differ by a few times.
_ROUNDING_SPREAD = 8


def rounding_tolerance(rounding: float) -> float:
    """For a model in which float32's rounding was measured to come to this, in `relative_error`'s terms."""
    return float(np.clip(_ROUNDING_SPREAD * rounding, FP32_TOLERANCE, MOST_ROUNDING))


def int8_tolerance(quantised: NDArray[np.float32], exact: NDArray[np.float32]) -> float:
    """Engines round ties differently, and in a deep model that draws the noise of quantising afresh."""
    return float(np.clip(2 * relative_error(quantised, exact), *INT8_TOLERANCES))


def relative_error(actual: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    """The largest difference, over the largest expected output. Infinite if they cannot be compared."""
    if actual.size != expected.size or not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return float("inf")
    return float(np.abs(actual.ravel() - expected.ravel()).max() / max(float(np.abs(expected).max()), 1e-30))
