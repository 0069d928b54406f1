"""The ops beside convolutions, in int8. Unless a test says otherwise, only one op of each branch rounds."""

import itertools

import numpy as np
import pytest

from edgekit.deployment.devices.host import Host
from tests.support.activations import ACTIVATIONS, IN_INT8, squeeze_and_excite
from tests.support.targets import INT8_VARIANTS

pytestmark = pytest.mark.parametrize("variant", INT8_VARIANTS, indirect=True)

ALL = slice(None)


def kernels(placement):
    return {verdict["kernel"].partition("/")[0] for verdict in placement["verdicts"]}


def in_patches(net, x, is_wanted=True):
    """A pool of one pixel changes the layout and no value."""
    return net.pool(x, 1, 1) if is_wanted else x


def image(net, channels, is_in_patches=True, size=(9, 11), batch=1):
    return in_patches(net, net.input(*size, channels, batch), is_in_patches)


def test_each_activation_at_every_value(check_cases):
    def make(net, name, is_in_patches):
        x = net.input(8, 16, 6)
        net.inputs[-1].flat = np.arange(-128, 128)
        x = in_patches(net, x, is_in_patches)
        if name == "ReLU6 to another scale":
            return net.scaled(net.unary("RELU6", x), 6 / 255, -128)
        return net.unary(name, x) if name == "QUANTIZE" else ACTIVATIONS[name](net, x)

    check_cases(itertools.product([*IN_INT8, "QUANTIZE", "ReLU6 to another scale"], [False, True]), make)


def test_activations_are_fused_as_one_table(check_cases):
    layers = {
        "pattern": lambda net: net.conv(net.input(29, 31, 7), 6),
        "dense": lambda net: net.conv(net.input(29, 31, 3), 6, size=2, shapes=None, kept=1),
        "1x1": lambda net: net.pointwise(net.input(29, 31, 12), 6),
        "depthwise": lambda net: net.depthwise(net.input(29, 31, 6)),
        "one pixel": lambda net: net.pointwise(net.input(1, 1, 12), 900, kept=1),
    }
    cases = itertools.product(layers, ["hard-swish", "SiLU", "hard-swish by ReLU6", "PReLU"])
    placement = check_cases(cases, lambda net, layer, name: ACTIVATIONS[name](net, layers[layer](net)), share=0.02)
    assert "elementwise" not in kernels(placement)


def test_arithmetic_broadcasts(check_cases):
    shapes = [(1,), (7,), (2, 1, 1, 7), (2, 1, 1, 1), (2, 9, 11, 1), (1, 9, 11, 7), (2, 9, 11, 7), (11, 1)]

    def make(net, operation, shape, is_constant, is_first, is_in_patches):
        x, other = image(net, 7, is_in_patches, batch=2), net.floats(*shape) if is_constant else net.tensor(*shape)
        result = net.binary(operation, *((other, x) if is_first else (x, other)), "relu" if is_first else None)
        return result if operation in ("ADD", "SUB") else net.scaled(result, 0.5)

    check_cases(itertools.product(["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"], shapes, *[[False, True]] * 3), make)


def test_means_and_average_pools(check_cases):
    def mean(net, size, channels):
        return net.scaled(
            net.mean(image(net, channels, channels > 1, size, batch=1 + channels % 2), channels > 5), 0.04
        )

    def pool(net, size, stride, padding):
        return net.pool(net.input(13, 18, 5), size, stride, padding, "relu" if size == 3 else None, kind="AVERAGE")

    means = itertools.product([mean], [(1, 1), (7, 7), (13, 30), (70, 70)], [1, 5, 18])
    pools = itertools.product([pool], [2, 3, 9], [1, 2, 5], ["same", "valid"])
    check_cases([*means, *pools], lambda net, make, *case: make(net, *case))


def test_sums(variant, tmp_path):
    """LiteRT's reference for these does not give a sum, so NumPy's is the expected one."""
    net = variant.net()
    x = net.scaled(net.input(5, 6, 7), 0.5, 3)
    net.output(net.scaled(net.mean(x, operation="SUM"), 4.0, 0), net.scaled(net.channel_mean(x, False, "SUM"), 4.0, 0))
    with variant.target.start(net.save(tmp_path / "net.tflite"), claim="all", **variant.options) as engine:
        for ours, axes in zip(net.split_outputs(engine.run(*net.inputs)), [(1, 2), 3], strict=True):
            np.testing.assert_allclose(ours, ((net.inputs[0] - 3.0).sum(axes).ravel() / 8).clip(-128, 127), atol=0.51)


def test_squeeze_and_excite(check_cases):
    cases = itertools.product([5, 24], [1, 2])
    check_cases(
        cases, lambda net, channels, batch: squeeze_and_excite(net, image(net, channels, batch=batch)), share=0.02
    )


def test_values_are_moved_whether_or_not_quads_are_whole(check_cases):
    moves = [
        lambda net, x, at: net.concatenate(net.channels(x, 0, at), x, net.channels(x, 0, 3)),
        lambda net, x, at: net.concatenate(*reversed(net.split(x, at, 12 - at))),
        lambda net, x, at: net.concatenate(net.channels(x, 0, at), image(net, 5, batch=net.shape(x)[0])),
        lambda net, x, at: net.channels(x, at, 11),
        lambda net, x, at: net.pad_channels(x, at, 3, 17),
        lambda net, x, at: net.pad_channels(net.channels(x, 0, at), 0, 6),
        lambda net, x, at: net.shuffle(x, at),
        lambda net, x, at: net.gather(x, 11, 0, 0, at, 7),
        lambda net, x, at: net.depth_to_space(net.channels(x, 0, at * 4 if at < 4 else 8), 2),
        lambda net, x, at: net.strided_slice(x, ALL, slice(1, None, 2), ALL, slice(1, 9, at)),
        lambda net, x, at: net.concatenate(x, x, axis=at - 2),
    ]

    def make(net, number, at, is_in_patches, batch):
        return in_patches(net, moves[number](net, image(net, 12, is_in_patches, batch=batch), at))

    check_cases(itertools.product(range(len(moves)), [3, 4], [False, True], [1, 2]), make)


def test_transposes(check_cases):
    cases = [((2, 9, 11, 5), order) for order in itertools.permutations(range(4))]
    cases += [((1, 40, 33, channels), (0, 3, 1, 2)) for channels in (3, 16, 37)]
    check_cases(cases, lambda net, shape, order: net.transpose(net.tensor(*shape), *order), threads=2)


def test_resizing(check_cases):
    def make(net, size, bilinear, pixels, turns):
        y = net.resize(image(net, 1 if size[1] == 4 else 19, size=(7, 9), batch=1 + bilinear), *size, bilinear, pixels)
        return net.transpose(y, 0, 3, 1, 2) if turns else y

    pixels = ["half", "corners", "neither"]
    cases = [*itertools.product([(14, 18), (1, 1), (5, 4), (20, 31)], [False], pixels, [False, True])]
    # LiteRT's bilinear reference keeps ten bits of the scale, which hold these exactly. XNNPACK keeps all.
    cases += itertools.product([(14, 18), (1, 1), (4, 4), (28, 16)], [True], pixels[::2], [False, True])
    check_cases([*cases, ((13, 33), True, "corners", False)], make)


def test_bilinear_resizing_does_not_drift(variant, tmp_path):
    net = variant.net()
    path = net.output(net.resize(net.input(20, 33, 3), 150, 513)).save(tmp_path / "net.tflite")
    with (
        variant.target.start(path, claim="all", **variant.options) as ours,
        Host().start_litert(path, 1, None) as stock,
    ):
        assert np.abs(ours.run(*net.inputs).astype(int) - stock.run(*net.inputs)).max() <= 1


def test_transposed_convolutions(check_cases):
    def make(net, size, stride, padding):
        return net.transposed_conv(net.input(5, 7, 6), 3, size, stride, padding, kept=0.6)

    check_cases(itertools.product([2, 3, 4], [(1, 1), (2, 2), (3, 2)], ["same", "valid"]), make)


def test_a_few_rows_times_a_matrix(check_cases, variant):
    def make(net, rows, columns, batch, kept):
        return net.dense(
            net.vectors(batch, columns),
            net.matrix(rows, columns, kept, (1, 4)),
            "relu" if batch == 3 else None,
            rows > 1,
        )

    cases = itertools.product([1, 15, 16, 70], [1, 7, 301], [1, 3], [0.1, 1])
    check_cases(cases, make, ["sparse-fc"] + ["dense-fc"] * (variant.name != "reference-int8"), threads=2)


def test_the_largest_products_do_not_saturate(check_cases):
    def make(net, kind, sign):
        x = net.input(9, 11, 8)
        net.inputs[-1][:, :5] = 127
        net.inputs[-1][:, 5:] = -128
        y = {
            "1x1": lambda: net.pointwise(x, 5, kept=1),
            "3x3": lambda: net.conv(x, 40, kept=1),
            "depthwise": lambda: net.depthwise(x),
        }[kind]()
        buffer = net.model.buffers[net.graph.tensors[net.graph.operators[-1].inputs[1]].buffer]
        buffer.data = np.where(buffer.data, np.int8(sign * 127), np.int8(0)).view(np.uint8)
        return net.scaled(y, 4.0)

    check_cases(itertools.product(["1x1", "3x3", "depthwise"], [1, -1]), make)


def test_a_layer_may_magnify_its_sums(check_cases):
    def make(net, kind):
        x = net.scaled(net.input(9, 11, 1), 1.0, 0)
        net.inputs[-1] //= 64
        return net.scaled(net.pointwise(x, 6, kept=1) if kind == "1x1" else net.depthwise(x, 1), 0.004)

    check_cases([("1x1",), ("depthwise",)], make)
