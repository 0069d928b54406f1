"""Beam search. runtime/bench/runner/beam.c does the same on the device.

Each step keeps the `width` likeliest continuations of the open captions. One that ends leaves its slot empty for a
step. The result is the likeliest caption that ended, with no allowance for length, so a width of one is greedy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.tasks.captioning.words import END, LONGEST, UNKNOWN

Array = NDArray[np.float32]
# From each slot's word and state, to the next word's probabilities and the next state.
Step = Callable[[NDArray[np.int32], Array], tuple[Array, Array]]


class Decoded(NamedTuple):
    words: list[int]
    probability: float
    steps: int


def first_words(rows: int) -> NDArray[np.int32]:
    """Only the first slot is open. The others get different words, so that a check sees rows that differ."""
    return np.arange(rows, dtype=np.int32) % 3


def beam_search(step: Step, first_state: Array, width: int, rows: int) -> Decoded:
    """`step` takes `rows` slots at a time, of which `width` are used."""
    words, state, scores = first_words(rows), first_state.repeat(rows, 0), np.eye(1, rows)[0]
    captions: list[list[int]] = [[]] * rows
    best, best_score, steps = captions[0], 0.0, 0
    while steps < LONGEST and scores.max() > best_score:
        probabilities, state = step(words, state)
        joint = scores[:, None] * probabilities
        joint[:, UNKNOWN] = 0
        # Ties go to the first, as on the device.
        kept = np.flatnonzero(~(joint < np.partition(joint.ravel(), -rows)[-rows]))
        parents, chosen = np.divmod(kept[np.argsort(-joint.ravel()[kept], stable=True)[:rows]], joint.shape[1])
        words, state, scores = (
            chosen.astype(np.int32),
            state[parents],
            joint[parents, chosen] * (np.arange(rows) < width),
        )
        captions = [[*captions[parent], int(word)] for parent, word in zip(parents, chosen, strict=True)]
        for slot in np.flatnonzero(words == END):
            if scores[slot] > best_score:
                best, best_score = captions[slot][:-1], float(scores[slot])
            scores[slot] = 0
        steps += 1
    return Decoded(best, best_score, steps) if best_score else Decoded(captions[0], float(scores[0]), steps)
