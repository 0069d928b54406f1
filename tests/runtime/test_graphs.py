"""Fusion and layout planning must hold in any graph, and not only in the usual networks."""

import random

import pytest

from tests.support.graphs import Net, grow_at_random
from tests.support.targets import NAMES

pytestmark = pytest.mark.parametrize("variant", NAMES, indirect=True)


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs(check, seed):
    net, choices = Net(seed), random.Random(seed)
    for _ in range(25):
        tensors = [net.input(choices.randint(1, 40), choices.randint(1, 40), choices.randint(1, 12))]
        if seed == 3:
            # Wide enough to be worth taking, so that stretches end at random places.
            tensors.append(net.conv(net.conv(net.conv(tensors[0], 64), 64), 12))
        grow_at_random(net, choices, tensors)
    placement = check(net, threads=1 + seed % 2, claim="faster" if seed == 3 else "all")
    assert {"edgekit", "xnnpack"} <= {partition["source"] for partition in placement["plan"]}


def test_weights_shared_with_a_layer_that_is_left_to_xnnpack(check):
    net = Net()
    x, shared = net.input(12, 12, 8), net.weights(8, 8)
    placement = check(net.output(net.conv(net.conv(x, 8, shared=shared), 8, dilation=2, shared=shared)))
    reasons = [verdict.get("reason") for verdict in placement["verdicts"]]
    assert "another layer needs these weights dense" in reasons
    assert None in reasons
