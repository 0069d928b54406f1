"""The ops of mobile networks beside their convolutions, against the reference kernels and the stock runtime."""

import itertools

import numpy as np
import pytest

from tests.support.activations import ACTIVATIONS, squeeze_and_excite
from tests.support.graphs import Net
from tests.support.targets import FLOAT_VARIANTS

pytestmark = pytest.mark.parametrize("variant", FLOAT_VARIANTS, indirect=True)
ALL = slice(None)


def kernels(placement):
    return {verdict["kernel"].partition("/")[0] for verdict in placement["verdicts"]}


def image(net, channels, in_patches=True, size=(9, 11), batch=1):
    """A layer's result lies in patches, and a model's input is channel-last."""
    x = net.input(*size, channels, batch)
    return net.depthwise(x) if in_patches else x


def test_activations_are_fused_however_they_are_spelled(check_cases):
    layers = {
        "pattern": lambda net: net.conv(net.input(9, 11, 7), 6),
        "dense": lambda net: net.conv(net.input(9, 11, 3), 6, size=2, shapes=None, kept=1),
        "1x1": lambda net: net.pointwise(net.input(9, 11, 12), 6),
        "depthwise": lambda net: image(net, 6),
        "max-pool": lambda net: net.pool(net.input(9, 11, 6)),
        "one pixel": lambda net: net.pointwise(net.input(1, 1, 12), 6, kept=1),
    }
    cases = itertools.product(layers, ACTIVATIONS)
    assert "elementwise" not in kernels(
        check_cases(cases, lambda net, layer, name: ACTIVATIONS[name](net, layers[layer](net)))
    )


@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_activations_hold_for_small_and_large_values(check, variant, scale):
    # LiteRT has the CPU flush subnormal numbers to zero, and those of fp16 reach up to 6e-5.
    net, scale = Net(), max(scale, 0.02) if variant.precision == "fp16" else scale
    for activation in ACTIVATIONS.values():
        # A max-pool leaves its result in patches, and rounds nothing.
        net.output(activation(net, net.pool(net.input(18, 22, 5))), activation(net, net.input(9, 11, 5)))
    net.inputs = [values * np.float32(scale) for values in net.inputs]
    check(net, labels=[name for name in ACTIVATIONS for _ in range(2)])


def test_what_only_looks_like_an_activation_keeps_its_own_values(check_cases):
    def silu(net, x, factor=1.0):
        return net.binary("MUL", x, net.unary("LOGISTIC", net.binary("MUL", x, factor)))

    def with_gate_as_output(net, x):
        gate = net.unary("LOGISTIC", x)
        return net.binary("MUL", x, gate), gate

    def make(net, number):
        x = net.binary("MUL", image(net, 5), 20.0 if number == 1 else 1.0)
        if number == 3:
            result, gate = with_gate_as_output(net, x)
            return net.concatenate(result, gate)
        return [
            lambda: silu(net, x, 1.702),
            lambda: net.binary("MINIMUM", silu(net, x), 30.0),
            lambda: net.binary("MUL", net.binary("MUL", x, net.add(x, 3.0, "relu6")), 0.1665),
        ][number]()

    check_cases([(number,) for number in range(4)], make)


def test_arithmetic_broadcasts(check_cases):
    shapes = [
        (),
        (5,),
        (1, 1, 5),
        (2, 1, 1, 5),
        (2, 1, 1, 1),
        (2, 9, 11, 1),
        (1, 9, 11, 5),
        (2, 9, 11, 5),
        (9, 1, 5),
        (11, 1),
    ]

    def make(net, operation, shape, is_constant, is_first, in_patches):
        x = image(net, 5, in_patches, batch=2)
        other = net.floats(*shape) if is_constant else net.reshape(net.vectors(1, int(np.prod(shape))), *shape or (1,))
        return net.binary(operation, *((other, x) if is_first else (x, other)), "relu" if is_first else None)

    check_cases(itertools.product(["ADD", "SUB", "MUL"], shapes, *[[False, True]] * 3), make)


def test_both_operands_may_broadcast_and_steps_may_be_many(check):
    net = Net()
    net.output(net.binary("SUB", net.input(7, 1, 3), net.input(1, 600, 1)))
    x = net.conv(net.input(9, 11, 5), 5)
    for _ in range(12):
        x = net.binary("SUB", image(net, 5), net.binary("DIV", x, 2.0))
    gate = net.unary("LOGISTIC", net.pointwise(x, 1, kept=1))
    check(net.output(net.binary("MUL", net.conv(x, 7), gate), net.binary("DIV", 2.0, net.add(gate, 1.0))))


def test_means_and_average_pools(check_cases):
    def mean(net, size, channels, kind):
        x = image(net, channels, channels > 1, size, batch=1 + channels % 2)
        return squeeze_and_excite(net, x) if kind == "excite" else net.mean(x, channels > 5, kind)

    def pool(net, size, stride, padding):
        return net.pool(
            image(net, 5, size=(13, 18)), size, stride, padding, "relu" if size == 3 else None, kind="AVERAGE"
        )

    means = itertools.product([mean], [(1, 1), (7, 7), (13, 30), (70, 70)], [1, 5, 18], ["MEAN", "SUM", "excite"])
    pools = itertools.product([pool], [2, 3, 9, 13], [1, 2, 5], ["same", "valid"])
    placement = check_cases([*means, *pools], lambda net, make, *case: make(net, *case))
    assert {"mean", "average-pool"} <= kernels(placement)


def test_large_max_pools(check_cases):
    cases = itertools.product([9, 13], [1, 3, 11], ["same", "valid"])
    check_cases(cases, lambda net, *case: net.pool(net.input(13, 20, 6), *case))


def test_channels_are_joined_and_split(check_cases):
    def nested(net, x):
        for _ in range(3):
            x = net.concatenate(x, net.conv(x, 3, shapes=None, kept=1))
        return x

    def cross_stage(net, x):
        first, second = net.split(x, 3, 3)
        return net.concatenate(first, second, net.add(net.conv(second, 3, kept=1), second))

    def shared(net, x):
        y = net.conv(x, 5, shapes=None, kept=1)
        return net.add(net.concatenate(x, y), net.unary("RELU", net.concatenate(y, x)))

    moves = [
        nested,
        cross_stage,
        shared,
        lambda net, x: net.concatenate(x, x, x),
        lambda net, x: net.concatenate(*reversed(net.split(x, 1, 3, 2))),
        lambda net, x: net.concatenate(net.channels(x, 0, 4), net.channels(x, 4, 5), x),
        lambda net, x: net.unary("RELU", net.channels(net.channels(x, 1, 6), 2, 4)),
        lambda net, x: net.add(net.pad_channels(x, 2, 0, 1.5), net.pad_channels(x, 0, 2)),
        lambda net, x: net.shuffle(x, 2),
        lambda net, x: net.gather(x, 5, 0, 0, 3),
    ]

    def make(net, number, in_patches, batch):
        return net.conv(moves[number](net, image(net, 6, in_patches, batch=batch)), 4, kept=1)

    placement = check_cases(itertools.product(range(len(moves)), [False, True], [1, 2]), make)
    assert "transpose" not in kernels(placement)


def test_other_axes_are_joined_sliced_and_turned(check_cases):
    moves = [
        *(lambda net, x, axis=axis: net.concatenate(x, net.unary("RELU", x), axis=axis) for axis in (0, 1, -2)),
        lambda net, x: net.concatenate(net.reshape(x, 2, 99, 10), net.reshape(x, 2, 99, 10), axis=1),
        lambda net, x: net.split(x, 4, 5, axis=1)[1],
        lambda net, x: net.strided_slice(x, ALL, slice(1, None, 2), slice(None, None, 2), ALL),
        lambda net, x: net.strided_slice(x, slice(1, 2), slice(-4, -1), ALL, slice(1, 9, 3)),
        lambda net, x: net.pad(x, 1, 0, 2, 3, 0.5),
        *(lambda net, x, order=order: net.transpose(x, *order) for order in itertools.permutations(range(4))),
    ]
    check_cases(
        [(number,) for number in range(len(moves))], lambda net, number: moves[number](net, image(net, 10, batch=2))
    )


def test_channel_first_outputs(check_cases):
    def make(net, size, channels):
        return net.transpose(image(net, channels, size=size), 0, 3, 1, 2)

    check_cases(itertools.product([(1, 3), (7, 9), (40, 33)], [1, 3, 16, 37]), make, threads=2)


def test_resizing(check_cases):
    def make(net, size, bilinear, pixels, after):
        y = net.resize(
            image(net, 1 if size == (5, 4) else 19, size=(7, 9), batch=1 + bilinear), *size, bilinear, pixels
        )
        if after == "1x1":
            y = net.pointwise(net.pointwise(y, 3, kept=1, activation="relu"), 2, kept=1)
        return net.transpose(y, 0, 3, 1, 2) if after else y

    sizes = [(14, 18), (1, 1), (5, 4), (20, 31)]
    check_cases(itertools.product(sizes, [False, True], ["half", "corners", "neither"], ["", "1x1", "turn"]), make)


def test_depth_to_space(check_cases):
    cases = itertools.product([2, 3], [1, 3, 10], [1, 2])
    check_cases(
        cases, lambda net, block, depth, batch: net.depth_to_space(image(net, depth * block**2, batch=batch), block)
    )


def test_transposed_convolutions(check_cases):
    def make(net, size, stride, padding, kept):
        return net.transposed_conv(
            image(net, 6, size=(5, 7)), 3, size, stride, padding, "relu" if kept < 1 else None, kept
        )

    strides = [(1, 1), (2, 2), (3, 2), (4, 4)]
    check_cases(itertools.product([1, 2, 3, 4, 5, 7], strides, ["same", "valid"], [0.4, 1]), make)
