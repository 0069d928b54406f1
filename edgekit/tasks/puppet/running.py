"""A Puppet-CNN's file in the stock runtime. runtime/bench/runner/puppet_engine.c does the same."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.graph import COMPLEXITY, GENERATE, GENERATE_PIECE
from edgekit.bundle.litert import Array, LiteModel, open_interpreter
from edgekit.bundle.manifest import InputSpec
from edgekit.core.progress import track
from edgekit.data.folders import Sample
from edgekit.data.images import load_input

LEVEL, MODEL, SIZE = "level", "model", "size"
PIECE, PIECES, DATA, SPANS = "piece", "pieces", "data", "spans"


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
        interpreter, given = open_interpreter(self._path), np.array([level], np.int32)
        if GENERATE_PIECE not in interpreter.get_signature_list():
            outputs = interpreter.get_signature_runner(GENERATE)(level=given)
            return bytes(outputs[MODEL].view(np.uint8)[: outputs[SIZE].item()].data)
        generate, file = interpreter.get_signature_runner(GENERATE_PIECE), io.BytesIO()
        for piece in itertools.count():
            outputs = generate(level=given, piece=np.array([piece], np.int32))
            data = io.BytesIO(outputs[DATA])
            for offset, length in outputs[SPANS].reshape(-1, 2):
                file.seek(offset)
                file.write(data.read(length))
            if piece + 1 == outputs[PIECES].item():
                break
        return file.getvalue()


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
