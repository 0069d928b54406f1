"""Weights whose zeros are in blocks of input channels."""

import numpy as np


def is_in_blocks(weight, block):
    """Whether it has zeros and weights, and no block has both."""
    kept = np.asarray(weight != 0).reshape(len(weight), -1)
    parts = np.split(kept, range(block, kept.shape[1], block), 1)
    return 0 < kept.mean() < 1 and all((part.any(1) == part.all(1)).all() for part in parts)
