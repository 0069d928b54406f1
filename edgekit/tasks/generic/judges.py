"""Scores for the outputs of any model, gathered one example at a time."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.manifest import Difference
from edgekit.core.errors import explained
from edgekit.core.progress import track
from edgekit.tasks.scores import Scores

# Beyond this, two outputs differ by less than float32 can tell.
HIGHEST_DB = 140.0

# A photo, or the number of a row.
Example = Path | int
# Each file's, by its key in the metrics.
Outputs = Mapping[str, Sequence[Array]]


class Judge(ABC):
    @abstractmethod
    def add(self, example: Example, outputs: Outputs) -> None: ...

    @abstractmethod
    def metrics(self) -> dict[str, dict[str, float]]: ...

    def differences(self) -> dict[str, Difference]:
        return {}


def judge_files(
    paths: Mapping[str, Path],
    examples: Sequence[Example],
    inputs_of: Callable[[Any], Iterable[NDArray[Any]]],
    judges: Sequence[Judge],
) -> Scores:
    models = {key: LiteModel(path) for key, path in paths.items()}
    for example in track(examples, "scoring the exported files"):
        inputs = list(inputs_of(example))
        outputs = {key: model.each_output(*inputs) for key, model in models.items()}
        for judge in judges:
            judge.add(example, outputs)
    scores = Scores({key: {} for key in paths}, {})
    for judge in judges:
        scores.difference.update(judge.differences())
        for key, found in judge.metrics().items():
            scores.metrics[key] |= found
    return scores


def decibels(signal: float, noise: float) -> float:
    if not noise > 0 or not signal > 0:
        return HIGHEST_DB if noise == 0 else -HIGHEST_DB
    return float(np.clip(10 * (math.log10(signal) - math.log10(noise)), -HIGHEST_DB, HIGHEST_DB))


def others(outputs: Outputs) -> list[str]:
    return [key for key in outputs if key != "dense"]


class Fidelity(Judge):
    """The power of the dense model's output over that of a file's error, for the output where that is lowest."""

    def __init__(self) -> None:
        self._powers = defaultdict[str, list[list[tuple[float, float]]]](list)

    def add(self, example: Example, outputs: Outputs) -> None:
        for key in others(outputs):
            self._powers[key].append(list(map(_powers, outputs["dense"], outputs[key])))

    def metrics(self) -> dict[str, dict[str, float]]:
        return {key: {"snr_db": min(decibels(*of) for of in np.sum(rows, 0))} for key, rows in self._powers.items()}


def _powers(wanted: Array, found: Array) -> tuple[float, float]:
    if found.shape != wanted.shape:
        # As many boxes as were found, say.
        found = np.zeros_like(wanted)
    exact, near = (of[np.isfinite(wanted)].astype(np.float64) for of in (wanted, found))
    return float(np.square(exact).sum()), float(np.square(near - exact).sum())


class Means(Judge):
    """Of a number that `measure` gives for each example and file. With `is_relative`, the dense file has none."""

    def __init__(self, name: str, measure: Callable[[Any, Outputs, str], float], is_relative: bool = False) -> None:
        self._name, self._measure, self._is_relative = name, measure, is_relative
        self._values = defaultdict[str, list[float]](list)

    def add(self, example: Example, outputs: Outputs) -> None:
        for key in others(outputs) if self._is_relative else outputs:
            self._values[key].append(self._measure(example, outputs, key))

    def metrics(self) -> dict[str, dict[str, float]]:
        return {key: {self._name: float(np.mean(values))} for key, values in self._values.items()}


def same_labels(labels_of: Callable[[Array], NDArray[Any]]) -> Judge:
    def share(example: Example, outputs: Outputs, key: str) -> float:
        return float(np.mean(labels_of(outputs[key][0]) == labels_of(outputs["dense"][0])))

    return Means("agreement", share, is_relative=True)


def users_score(score: Callable[..., Any]) -> Judge:
    def call(example: Example, outputs: Outputs, key: str) -> float:
        with explained(f"the score function fails on the example {example}"):
            if not math.isfinite(value := float(score([output.copy() for output in outputs[key]], example))):
                raise ValueError(f"it gives {value}")
        return value

    return Means("score", call)
