"""A Puppet-CNN's file in the stock runtime. runtime/bench/runner/puppet_engine.c does the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.graph import COMPLEXITY, GENERATE
from edgekit.bundle.litert import Array, LiteModel, open_interpreter
from edgekit.bundle.manifest import InputSpec
from edgekit.core.progress import track
from edgekit.data.folders import Sample
from edgekit.data.images import load_input

LEVEL, MODEL, SIZE = "level", "model", "size"


class PuppetModel:
    """Generates each level's model when it is first needed, and keeps it."""

    def __init__(self, path: Path) -> None:
        self._path, self._models = path, dict[int, LiteModel]()
        self._judge = open_interpreter(path).get_signature_runner(COMPLEXITY)

    def __call__(self, image: Array) -> Array:
        return self.at(self.judge(image)[1])(image)

    def judge(self, image: Array) -> tuple[float, int]:
        """The image's complexity and its level."""
        outputs = self._judge(image=image)
        return outputs[COMPLEXITY].item(), outputs[LEVEL].item()

    def at(self, level: int) -> LiteModel:
        if level not in self._models:
            self._models[level] = LiteModel(self.generate(level))
        return self._models[level]

    def generate(self, level: int) -> bytes:
        """An ordinary CNN's TFLite file. A new interpreter makes it, and takes the generator's memory with it."""
        generate = open_interpreter(self._path).get_signature_runner(GENERATE)
        outputs = generate(level=np.array([level], np.int32))
        return bytes(outputs[MODEL].view(np.uint8)[: outputs[SIZE].item()].data)


class Hits(NamedTuple):
    """By image: its level, and whether each model labels it rightly. `at_level` is by level first."""

    levels: NDArray[np.int64]
    dense: NDArray[np.bool_]
    at_level: NDArray[np.bool_]

    @property
    def compressed(self) -> NDArray[np.bool_]:
        return self.at_level[self.levels - 1, np.arange(len(self.levels))]


def judge_samples(tflite: Path, dense: Path, count: int, samples: Sequence[Sample], spec: InputSpec) -> Hits:
    puppet, levels, rows = PuppetModel(tflite), [], []
    models = [LiteModel(dense), *(puppet.at(level) for level in range(1, count + 1))]
    for path, label in track(samples, "scoring the exported files"):
        image = load_input(path, spec)[None]
        levels.append(puppet.judge(image)[1])
        rows.append([model(image).argmax() == label for model in models])
    right = np.array(rows).T
    return Hits(np.array(levels), right[0], right[1:])
