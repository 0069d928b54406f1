import itertools
from pathlib import Path

import numpy as np
import pytest

from edgekit.tasks.captioning.beam import beam_search
from edgekit.tasks.captioning.data import Captioned
from edgekit.tasks.captioning.scoring import bootstrap_difference, hash_captions, judge
from edgekit.tasks.captioning.words import END, LONGEST, UNKNOWN

START = np.zeros((1, 1), np.float32)


def chain(table):
    return lambda words, state: (np.array(table, np.float32)[words], state)


def test_a_beam_finds_what_greedy_misses():
    step = chain([[0, 0, 0.6, 0.4], [1, 0, 0, 0], [0.4, 0, 0.3, 0.3], [0.9, 0, 0.1, 0]])
    assert beam_search(step, START, 1, 3).words == [2]
    assert beam_search(step, START, 2, 3) == ([3], pytest.approx(0.36), 2)


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_the_likeliest_caption(seed):
    table = np.random.default_rng(seed).dirichlet([0.4, 1, 1, 1], 4)
    table[END, END] = 0

    def probability(words):
        return np.prod([table[pair] for pair in itertools.pairwise([END, *words, END])])

    captions = [list(words) for length in range(4) for words in itertools.product([2, 3], repeat=length)]
    assert beam_search(chain(table), START, 8, 8).words == max(captions, key=probability)


def test_a_caption_that_never_ends_is_cut_and_has_no_unknown_word():
    decoded = beam_search(chain([[0, 0.9, 0.1]] * 3), START, 3, 3)
    assert (decoded.words, UNKNOWN in decoded.words) == ([2] * LONGEST, False)


def test_scores_of_right_and_wrong_captions():
    texts = ["a dog runs on the beach", "two men climb a steep rock", "the child eats some ice cream"]
    images = [Captioned(Path(), [tuple(text.split())]) for text in texts]
    right, wrong = judge(texts, images, hash_captions(texts[:1])), judge(["", *texts[:2]], images, hash_captions([]))
    assert right.metrics == pytest.approx({"bleu4": 1, "cider": 10, "caption_words": 6, "novel_captions": 2 / 3})
    assert wrong.metrics["bleu4"] < 0.01
    difference = bootstrap_difference(right.cider_by_image, wrong.cider_by_image)
    assert -10.001 < difference.ci95[0] <= difference.value <= difference.ci95[1] < -9
