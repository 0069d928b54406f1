import itertools
import math
import random
from collections import Counter
from typing import get_args

import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool2d, conv2d

from edgekit.tasks.mixture import frontier
from edgekit.tasks.mixture.frontier import Candidate
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.network import enlarge
from edgekit.tasks.mixture.rules import Pruner, marginals
from edgekit.tasks.mixture.settings import MOST_POINTS, Rule
from edgekit.tasks.tallies import metric, tally
from tests.support.mixtures import random_mixture, random_network


@pytest.mark.parametrize("seed", range(8))
def test_marginals_are_those_of_every_draw_enumerated(seed):
    network = random_network(random.Random(seed), 5) if seed else Network.whole(5)
    probabilities = torch.rand(6, 6, generator=torch.Generator().manual_seed(seed)).double()
    free = [(source, target) for target, sources in network.sources.items() for source in sources[1:]]
    expected = Counter()
    for draw in itertools.product([False, True], repeat=len(free)):
        chance = math.prod(probabilities[b] if on else 1 - probabilities[b] for b, on in zip(free, draw, strict=True))
        drawn, node = set(itertools.compress(free, draw)), network.end
        while node:
            source = max([network.sources[node][0], *(i for i, j in drawn if j == node)])
            expected[source, node] += float(chance)
            node = source
    assert marginals(probabilities, network) == pytest.approx(dict(expected))


@pytest.mark.parametrize("segments", [False, True])
@torch.no_grad()
def test_the_model_follows_the_recurrence_block_by_block(segments):
    model, images = random_mixture(segments=segments), torch.randn(2, 3, 16, 24)
    grid, network, hidden = model.grid, random_network(random.Random(1), 6), images
    for convolution, norm in zip(model.stem, model.stem_norms, strict=True):
        hidden = norm(convolution(hidden)).relu()
    features = {0: model.feature_norm(hidden)}
    for target, sources in network.sources.items():
        node = model.node(target)
        for source in sources:
            finer_by = grid.scale(target) - grid.scale(source)
            block = avg_pool2d(features[source], 2 ** max(0, finer_by))
            block = conv2d(block, node.blocks[:, node.owners == source, None, None])
            for _ in range(-finer_by):
                block = enlarge(block)
            share = model.probabilities()[source, target]
            hidden = block if source == sources[0] else share * block + (1 - share) * hidden
        activations = node.norm(hidden).relu()
        features[target] = node.feature_norm(node.squeeze(activations).relu())
    scores = model.heads["6"](activations)
    torch.testing.assert_close(model(images, network), enlarge(scores) if segments else scores.mean((2, 3)))


@pytest.mark.parametrize("sampling", [True, False])
def test_training_samples_paths_and_teaches_the_probabilities(sampling):
    model, images = random_mixture().train(), torch.randn(4, 3, 16, 24)
    model.sampling = sampling
    assert torch.equal(model(images), model(images)) != sampling
    model(images).square().sum().backward()
    assert {tuple(block) for block in model.shifts.grad.nonzero().tolist()} == {b for b in model.whole.blocks if b[0]}


def test_what_a_removed_block_leaves_unused_goes_too():
    network = Network(4, frozenset({(0, 1), (1, 2), (2, 4), (0, 3), (3, 4)}))
    assert network.without((1, 2)).blocks == {(0, 3), (3, 4)}
    assert not network.without((1, 2)).without((0, 3)).blocks


@pytest.mark.parametrize("rule", get_args(Rule))
def test_every_rule_shrinks_to_one_path(rule):
    model = random_mixture()
    pruner = Pruner(model.grid, model.probabilities(), rule, lambda network: -((1, 6) in network.blocks))
    networks = list(pruner.sequence(model.whole, 0.9))
    assert networks[0] == model.whole
    assert all(after.blocks < before.blocks for before, after in itertools.pairwise(networks))
    assert all(model.grid.flops(a) < 0.9 * model.grid.flops(b) for b, a in itertools.pairwise(networks[:-1]))
    assert {len(sources) for sources in networks[-1].sources.values()} == {1}
    assert rule != "greedy" or (1, 6) in networks[-1].blocks


def test_the_marginal_rule_takes_the_least_used_block():
    model = random_mixture()
    for before, after in itertools.pairwise(
        Pruner(model.grid, model.probabilities(), "marginal", None).sequence(model.whole)
    ):
        used = marginals(model.probabilities(), before)
        assert after == before.without(min(used, key=used.get))


def test_points_are_a_thinned_frontier_and_the_whole_mixture():
    whole = Candidate("whole", 1000, 0.9)
    rising = [Candidate("", flops, flops / 1000) for flops in range(500, 920, 3)]
    *points, last = frontier.choose_points([whole, Candidate("beaten", 700, 0.6), *rising])
    assert (len(points) + 1, last, points[0], points[-1]) == (MOST_POINTS, whole, rising[0], rising[-1])
    assert set(points) < set(rising)
    assert max(after.flops / before.flops for before, after in itertools.pairwise(points)) < 1.1
    assert frontier.default_point([*rising, whole]).flops == 896


def test_the_threshold_lets_only_harmless_exits_through():
    confidences = np.array([[0.95, 0.8, 0.62, 0.3], [0, 0, 0, 0]], np.float32)
    guesses = np.array([[0, 0, 1, 1], [0, 0, 0, 0]])
    tallies = np.array([[tally(guess, np.array(0), 2) for guess in of_exit] for of_exit in guesses])
    threshold = frontier.choose_threshold(confidences, tallies)
    assert (threshold, frontier.exits_taken(confidences, threshold).tolist()) == (0.625, [0, 0, 1, 1])


def test_mean_iou_leaves_out_unlabelled_pixels_and_absent_classes():
    first, second = tally(np.array([0, 0, 1, 3]), np.array([0, 1, 1, -1]), 4), tally(np.array([0]), np.array([0]), 4)
    assert metric(np.stack([first, second])) == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert metric(tally(np.array([0, 1, 1]), np.array([1, 1, -1]), 2, ignored=0)[None]) == 1 / 2
