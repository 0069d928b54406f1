"""Captions from a captioner's two stages, in whichever runtime they run."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.graph import ENCODE, STEP
from edgekit.bundle.litert import MOST_THREADS, open_interpreter
from edgekit.tasks.captioning.beam import Array, Decoded, beam_search, first_words
from edgekit.tasks.captioning.words import END

Stage = Callable[..., Mapping[str, Any]]


@dataclass(frozen=True)
class Stages:
    """Each takes and gives arrays by name. The image is channel-last, and a step has `rows` slots."""

    encode: Stage
    step: Stage
    rows: int

    def caption(self, image: Array, beam: int | None = None) -> Decoded:
        encoded = self.encode(image=image)

        def step(words: NDArray[np.int32], state: Array) -> tuple[Array, Array]:
            result = self.step(words=words, state=state, features=encoded["features"], keys=encoded["keys"])
            return result["probabilities"], result["next_state"]

        return beam_search(step, encoded["state"], beam or self.rows, self.rows)

    def word_probabilities(self, image: Array, words: Sequence[int]) -> NDArray[np.float64]:
        """Of each word, given those before it."""
        inputs, found = first_inputs(self, image), []
        for before, word in itertools.pairwise([END, *words]):
            result = self.step(**inputs | {"words": np.full(self.rows, before, np.int32)})
            inputs["state"] = result["next_state"]
            found.append(result["probabilities"][0, word])
        return np.array(found, np.float64)


def open_captioner(path: Path, threads: int = MOST_THREADS) -> Stages:
    interpreter = open_interpreter(path, threads)
    encode, step = (interpreter.get_signature_runner(name) for name in (ENCODE, STEP))
    return Stages(encode, step, int(step.get_input_details()["words"]["shape"][0]))


def first_inputs(stages: Stages, sample: Array) -> dict[str, Any]:
    encoded = stages.encode(image=sample)
    state = encoded["state"].repeat(stages.rows, 0)
    return {"words": first_words(stages.rows), "state": state, "features": encoded["features"], "keys": encoded["keys"]}


def first_probabilities(path: Path, inputs: Sequence[Array]) -> Array:
    stages = open_captioner(path)
    return np.asarray(stages.step(**first_inputs(stages, inputs[0]))["probabilities"])


def to_text(words: Sequence[int], vocabulary: Sequence[str]) -> str:
    return " ".join(vocabulary[word] for word in words)
