"""Every variant against the reference kernel and the stock runtime. Cases share a graph, one branch each."""

import itertools

import numpy as np
import pytest

from tests.support.graphs import Net, residual_net

SIDES = [*range(1, 11), 15, 16, 17, 31, 32, 33]
COUNTS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33]
STRIDES = [(1, 1), (2, 2), (1, 2), (2, 1)]


def branches(cases, make):
    net = Net()
    for case in cases:
        net.output(make(net, *case))
    return net


def assert_all_claimed(placement, isa):
    assert {partition["source"] for partition in placement["plan"]} == {"edgekit"}
    assert f"pattern3x3/{isa}" in {verdict["kernel"] for verdict in placement["verdicts"]}


@pytest.mark.parametrize("stride", STRIDES)
def test_any_image_size(check, target, stride):
    cases = list(itertools.product(SIDES, SIDES))
    net = branches(cases, lambda net, height, width: net.conv(net.input(height, width, 3), 2, stride, kept=1))
    assert_all_claimed(check(net, labels=cases), target.isa)


def test_any_channel_count(check, target):
    cases = [*itertools.product(COUNTS, COUNTS), (300, 5), (5, 300), (257, 65)]
    net = branches(cases, lambda net, channels, filters: net.conv(net.input(9, 11, channels), filters))
    assert_all_claimed(check(net, labels=cases), target.isa)


@pytest.mark.parametrize("stride", STRIDES[:2])
def test_every_four_tap_shape(check, target, stride):
    cases = [([shape],) for shape in itertools.combinations(range(9), 4)]
    cases.append(([shape for (shapes,) in cases for shape in shapes],))
    net = branches(cases, lambda net, shapes: net.conv(net.input(13, 14, 6), 5, stride, shapes=shapes, kept=0.7))
    assert_all_claimed(check(net, labels=cases), target.isa)


@pytest.mark.parametrize("sparse", [True, False], ids=["sparse-encoded", "zeros-stored-densely"])
def test_kernels_with_any_number_of_taps(check, target, sparse):
    cases = [([tuple(range(taps)), tuple(range(9 - taps, 9))], kept) for taps in range(1, 10) for kept in (0, 0.4, 1)]
    net = branches(cases, lambda net, shapes, kept: net.conv(net.input(7, 9, 11), 6, shapes=shapes, kept=kept))
    assert_all_claimed(check(net, sparse=sparse, labels=cases), target.isa)


def test_padding_is_folded(check, target):
    pads = [(0, 0, 0, 0), (1, 1, 1, 1), (0, 1, 0, 1), (2, 0, 0, 3), (9, 7, 12, 20)]
    cases = list(itertools.product(pads, STRIDES, ["valid", "same"], [3, 4, 18]))

    def make(net, pad, stride, padding, side):
        return net.conv(net.pad(net.input(side, side + 1, 5), *pad), 4, stride, padding, kept=0.8)

    assert_all_claimed(check(branches(cases, make), labels=cases), target.isa)


def test_activation_add_and_pool_are_fused(check, target):
    clamps = [None, "relu", "relu6"]
    cases = list(itertools.product(clamps, [False, True], clamps, [False, True], [(2, 3), (8, 8), (13, 21)]))

    def make(net, first, adds, second, pools, size):
        x = net.input(*size, 9)
        y = net.conv(x, 9, activation=first)
        y = net.add(x, y) if adds else y
        y = net.unary(second.upper(), y) if second else y
        return net.pool(y) if pools else y

    placement = check(branches(cases, make), labels=cases)
    assert_all_claimed(placement, target.isa)
    assert len({verdict["host"] for verdict in placement["verdicts"]}) == len(cases)


def test_other_max_pools(check, target):
    cases = list(itertools.product([1, 2, 3], [1, 2, 3], ["valid", "same"], [None, 0.0, -np.inf], [5, 20]))

    def make(net, size, stride, padding, pad_value, channels):
        x = net.conv(net.input(9, 10, 4), channels, kept=1)
        if pad_value is not None and size > 1 and padding == "valid":
            x = net.pad(x, 1, 1, 1, 1, pad_value)
        return net.pool(x, size, stride, padding, "relu6" if channels == 5 else None)

    assert_all_claimed(check(branches(cases, make), labels=cases), target.isa)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("side", [9, 57])
def test_a_residual_network(check, threads, side):
    placement = check(residual_net(side), threads)
    assert "edgekit" in {partition["source"] for partition in placement["plan"]}


def test_batches(check, target):
    net = branches([(1,), (3,)], lambda net, batch: net.pool(net.conv(net.conv(net.input(8, 6, 5, batch), 7), 4)))
    assert_all_claimed(check(net), target.isa)
