"""The inputs and outputs in sample.npz, for a model with any number of either."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.core.errors import EdgekitError

SAMPLE_INPUT = "input"
LARGEST_INPUT_VALUES = 1 << 27


def check_input_size(shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > LARGEST_INPUT_VALUES:
        raise EdgekitError(f"an input has the shape {tuple(map(int, shape))}, and at most 134 million values fit")


def random_input(shape: Sequence[int], dtype: Any) -> NDArray[Any]:
    """From 0 to 1, which nearly any model expects. Outside its range, one may magnify rounding until no check passes.

    Whole numbers may be indices, so they are zeros and ones.
    """
    check_input_size(shape)
    values = np.random.default_rng(0).random(shape, np.float32)
    return np.asarray(values if np.issubdtype(dtype, np.floating) else values > 0.5, dtype)


def fixed_shape(name: str, sides: Sequence[int | None], usual_image: Sequence[int]) -> list[int]:
    """Files leave a side open as None, 0 or -1. In `usual_image`, 0 marks the side that must not be open."""
    usual = usual_image if len(sides) == len(usual_image) else [1] + [0] * len(sides)
    if not all(shape := [max(side or 0, 0) or default for side, default in zip(sides, usual, strict=False)]):
        raise ValueError(f"the input {name} has no fixed shape; export it with one")
    return shape


def as_tflite_input(values: NDArray[Any]) -> NDArray[Any]:
    """The converter narrows 64-bit types, which few of a phone's kernels take."""
    if values.dtype != np.int64:
        return values.astype(np.float32) if values.dtype == np.float64 else values
    if (values != (narrow := values.astype(np.int32))).any():
        raise EdgekitError("an input has integers that do not fit in 32 bits, which is what the TFLite file takes")
    return narrow


def named_inputs(inputs: Sequence[NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {numbered(SAMPLE_INPUT, number): array for number, array in enumerate(inputs)}


def inputs_of(sample: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    names = (numbered(SAMPLE_INPUT, number) for number in itertools.count())
    return [sample[name] for name in itertools.takewhile(sample.__contains__, names)]


def joined(outputs: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Several lie flat and end to end, as the runner gives them."""
    return outputs[0] if len(outputs) == 1 else np.concatenate([output.ravel() for output in outputs])


def rounding_key(file: str) -> str:
    """In a sample, of how far a model's TFLite and ONNX files were apart when both were checked against PyTorch."""
    return f"{file.partition('.')[0]}.rounding"


def numbered(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name
