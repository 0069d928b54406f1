"""Fusion and layout planning must hold in any graph, and not only in the usual networks."""

import random

import pytest

from tests.support.graphs import Net
from tests.support.targets import NAMES

pytestmark = pytest.mark.parametrize("variant", NAMES, indirect=True)


def grow(net, choices, tensors):
    x = choices.choice(tensors[-3:])
    _, height, width, channels = net.shape(x)
    activation = choices.choice([None, "relu", "relu6", "unit"])
    stride = choices.choice([(1, 1), (1, 1), (1, 1), (2, 2)])
    filters = choices.choice([channels, channels, 3, 10])
    alike = [tensor for tensor in tensors if net.shape(tensor) == net.shape(x)]
    moves = [
        lambda: net.conv(x, filters, stride, activation=activation, kept=0.6),
        lambda: net.conv(x, channels, activation=activation, kept=0.6),
        lambda: net.add(net.conv(x, filters, stride, kept=0.6), net.shortcut(x, filters, stride), activation),
        lambda: net.pointwise(x, filters, stride, 0.5, activation=activation),
        lambda: net.depthwise(x, 3, stride, activation=activation),
        lambda: net.add(x, choices.choice(alike), activation),
        lambda: net.add(choices.choice(alike), x),
        lambda: net.pad(x, *(choices.randrange(3) for _ in range(4)), choices.choice([None, None, 1.5])),
        lambda: net.pool(x, choices.choice([2, 3]), 2, "same"),
        lambda: net.unary(choices.choice(["RELU", "RELU6", "ABS"]), x),
    ]
    if min(height, width) > 3:
        moves += [lambda: net.pool(x), lambda: net.conv(x, filters, stride, "valid", kept=0.6)]
    return choices.choice(moves)()


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs(check, seed):
    net, choices = Net(seed), random.Random(seed)
    for _ in range(25):
        tensors = [net.input(choices.randint(1, 40), choices.randint(1, 40), choices.randint(1, 12))]
        if seed == 3:
            # Wide enough to be worth taking, so that stretches end at random places.
            tensors.append(net.conv(net.conv(net.conv(tensors[0], 64), 64), 12))
        for _ in range(choices.randint(2, 12)):
            tensors.append(grow(net, choices, tensors))
        read = {tensor for op in net.graph.operators for tensor in op.inputs}
        net.output(*(tensor for tensor in tensors[1:] if tensor not in read or choices.random() < 0.15))
    placement = check(net, threads=1 + seed % 2, claim="faster" if seed == 3 else "all")
    assert {"edgekit", "xnnpack"} <= {partition["source"] for partition in placement["plan"]}


def test_weights_shared_with_a_layer_that_is_left_to_xnnpack(check):
    net = Net()
    x, shared = net.input(12, 12, 8), net.weights(8, 8)
    placement = check(net.output(net.conv(net.conv(x, 8, shared=shared), 8, dilation=2, shared=shared)))
    reasons = [verdict.get("reason") for verdict in placement["verdicts"]]
    assert "another layer needs these weights dense" in reasons
    assert None in reasons
