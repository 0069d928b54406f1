"""The inputs and outputs in sample.npz, for a model with any number of either."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.errors import EdgekitError

SAMPLE_INPUT = "input"
LARGEST_INPUT_VALUES = 1 << 27


def random_input(shape: Sequence[int], dtype: Any) -> NDArray[Any]:
    """Whole numbers may be indices, so they are zeros and ones."""
    if math.prod(map(int, shape)) > LARGEST_INPUT_VALUES:
        raise EdgekitError(f"an input has the shape {tuple(map(int, shape))}, and at most 134 million values fit")
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return np.asarray(values if np.issubdtype(dtype, np.floating) else values > 0, dtype)


def named_inputs(inputs: Sequence[NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {_input_name(number): array for number, array in enumerate(inputs)}


def inputs_of(sample: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    return [sample[name] for name in itertools.takewhile(sample.__contains__, map(_input_name, itertools.count()))]


def joined(outputs: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Several lie flat and end to end, as the runner gives them."""
    return outputs[0] if len(outputs) == 1 else np.concatenate([output.ravel() for output in outputs])


def _input_name(number: int) -> str:
    return f"{SAMPLE_INPUT}_{number}" if number else SAMPLE_INPUT
