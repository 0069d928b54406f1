"""The ops of mobile networks beside their convolutions, on PoCL against the stock runtime."""

import itertools
import random

import pytest

from tests.support.activations import ACTIVATIONS
from tests.support.gpus import kernels_of
from tests.support.graphs import Net
from tests.support.random_graphs import grow_at_random

ALL = slice(None)


def in_planes(net, channels, size=(9, 11)):
    return net.depthwise(net.input(*size, channels), size=1)


def test_activations_are_fused_however_they_are_spelled(check):
    net = Net()
    x = net.input(9, 11, 6)
    net.output(*(activation(net, net.pointwise(x, 6, kept=1)) for activation in ACTIVATIONS.values()))
    net.output(net.add(ACTIVATIONS["SiLU"](net, net.pointwise(x, 6, kept=1)), x))
    assert kernels_of(check(net)) == {"dense"}


def test_arithmetic_broadcasts(check):
    net, shapes = Net(), [(1,), (5,), (1, 1, 1, 5), (1, 9, 11, 1), (1, 9, 11, 5), (9, 1, 5), (11, 1), (2, 1, 1, 1)]
    for shape, is_constant, is_first, is_flat in itertools.product(shapes, *[[False, True]] * 3):
        x = net.input(9, 11, 5) if is_flat else in_planes(net, 5)
        other = net.floats(*shape) if is_constant else net.tensor(*shape)
        net.output(net.binary("SUB", *((other, x) if is_first else (x, other))))
    net.output(net.binary("SUB", in_planes(net, 3, (7, 1)), net.input(1, 60, 1)))
    x = in_planes(net, 5)
    for _ in range(5):
        x = net.binary("SUB", net.binary("MUL", x, net.floats(5)), net.input(9, 11, 5))
    assert "elementwise" in kernels_of(check(net.output(x)))


def test_moves_in_either_layout(check):
    moves = [
        *(lambda x, axis=axis: net.concatenate(x, net.unary("RELU", x), x, axis=axis) for axis in range(4)),
        lambda x: net.concatenate(*reversed(net.split(x, 1, 9, 2)), net.floats(1, 8, 10, 2)),
        lambda x: net.concatenate(net.reshape(x, 1, 80, 12), net.reshape(net.pool(x), 1, 20, 12), axis=1),
        lambda x: net.strided_slice(x, ALL, slice(1, None, 2), slice(3, None, 3), slice(1, 9, 3)),
        lambda x: net.strided_slice(net.reshape(x, 80, 12), slice(5, 70, 4), slice(2, 5)),
        lambda x: net.pad(net.pad_channels(x, 2, 1, 1.5), 1, 0, 2, 3, -0.5),
        lambda x: net.shuffle(net.gather(x, 5, 0, 0, 3, 11, 7), 2),
        lambda x: net.shuffle(net.reshape(x, 2, 4, 10, 12), 3),
        lambda x: net.depth_to_space(x, 2),
        lambda x: net.space_to_depth(x, 2),
        lambda x: net.transpose(net.reshape(x, 2, 4, 5, 2, 12), 3, 0, 4, 2, 1),
        lambda x: net.softmax(net.reshape(x, 1, 80, 3, 4), beta=0.5),
        *(lambda x, order=order: net.transpose(x, *order) for order in itertools.permutations(range(4))),
    ]
    net = Net()
    for move, is_flat in itertools.product(moves, [False, True]):
        net.output(move(net.input(8, 10, 12) if is_flat else in_planes(net, 12, (8, 10))))
    assert {"copy", "softmax"} <= kernels_of(check(net))


@pytest.mark.parametrize("memory", ["buffers", "images"])
def test_channels_are_split_and_joined_where_they_lie(check, memory):
    net = Net()

    def layer(x):
        return net.conv(x, 3, shapes=None, kept=1)

    first, second = net.split(in_planes(net, 6), 3, 3)
    stage = net.concatenate(first, second, net.add(layer(second), second))
    nested = net.concatenate(layer(stage), stage)
    placement = check(net.output(layer(nested), layer(net.channels(net.channels(nested, 1, 9), 2, 7))), memory=memory)
    assert ("copy" in kernels_of(placement)) == (memory == "images")
    x = layer(nested)
    net.output(layer(net.concatenate(x, x, second, first)), layer(net.concatenate(layer(x), x)))
    assert {"copy", "view"} <= kernels_of(check(net, memory=memory))


def test_resizing(check):
    net, sizes = Net(), [(14, 18), (1, 1), (5, 4), (20, 31)]
    for size, bilinear, pixels in itertools.product(sizes, [False, True], ["half", "corners", "neither"]):
        y = net.resize(net.input(7, 9, 5), *size, bilinear, pixels)
        net.output(net.transpose(net.pointwise(y, 3, kept=1, activation="relu"), 0, 3, 1, 2))
    assert {"resize", "copy"} <= kernels_of(check(net))


def test_dilated_transposed_and_block_sparse_layers_and_large_pools(check):
    net = Net()
    x = net.input(13, 18, 24)
    net.output(net.conv(x, 6, dilation=2), net.conv(x, 5, dilation=12, shapes=None, kept=0.05))
    net.output(net.conv(x, 4, dilation=3, shapes=None, kept=1), net.depthwise(x, 5, dilation=2))
    net.output(net.transposed_conv(x, 3, 4), net.pool(x, 13, 1, "same"))
    blocks = net.random.normal(0, 0.3, (16, 1, 1, 24)) * (net.random.random((16, 1, 1, 6)) < 0.2).repeat(4, 3)
    net.output(net.conv(x, 16, shared=net.constant(blocks.astype("float32"))))
    assert {"pattern3x3", "unstructured", "dense", "depthwise", "conv1x1"} <= kernels_of(check(net))


def test_a_transposed_convolution_counts_as_work(check):
    net = Net()
    assert kernels_of(check(net.output(net.transposed_conv(net.input(5, 7, 6), 3, 2)))) == {"dense"}


@pytest.mark.parametrize("seed", range(2))
def test_random_graphs(check, monkeypatch, seed):
    net, choices = Net(seed), random.Random(seed)
    unary = net.unary
    # The one op that would cut the graph.
    monkeypatch.setattr(
        net, "unary", lambda name, *more, **options: unary(name.replace("ABS", "NEG"), *more, **options)
    )
    for _ in range(4):
        grow_at_random(
            net, choices, [net.input(choices.randint(1, 30), choices.randint(1, 30), choices.randint(1, 12))]
        )
    kernels_of(check(net))
