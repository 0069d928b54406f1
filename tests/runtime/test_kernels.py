"""Every variant against the reference kernel and the stock runtime. Cases share a graph, one branch each."""

import itertools
import re

import numpy as np
import pytest

from edgekit.runtime.build import KERNELS
from edgekit.runtime.toolchains import zig
from tests.support.graphs import PAPER_SHAPES, residual_net
from tests.support.targets import VARIANTS

SIDES = [*range(1, 11), 15, 16, 17, 31, 32, 33]
COUNTS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33]
VECTOR_VARIANTS = [name for name in VARIANTS if not name.startswith("reference")]
STRIDES = [(1, 1), (2, 2), (1, 2), (2, 1)]


def test_any_image_size(check_cases):
    cases = [(*size, STRIDES[sum(size) // 2 % 4]) for size in itertools.product(SIDES, SIDES)]
    check_cases(cases, lambda net, height, width, stride: net.conv(net.input(height, width, 3), 2, stride, kept=1))


def test_any_channel_count(check_cases):
    cases = [*itertools.product(COUNTS, COUNTS), (300, 5), (5, 300), (257, 65)]
    check_cases(cases, lambda net, channels, filters: net.conv(net.input(9, 11, channels), filters), ["pattern3x3"])


def test_every_four_tap_shape(check_cases):
    libraries = [[shape] for shape in itertools.combinations(range(9), 4)]
    libraries.append([shape for (shape,) in libraries])

    def make(net, shapes, stride):
        return net.conv(net.input(9, 10, 5), 5 if len(shapes) == 1 else 150, stride, shapes=shapes, kept=0.7)

    check_cases(itertools.product(libraries, STRIDES[:2]), make, ["pattern3x3"])


@pytest.mark.parametrize("sparse", [True, False], ids=["sparse-encoded", "zeros-stored-densely"])
def test_kernels_with_any_number_of_taps(check_cases, sparse):
    libraries = [[tuple(range(taps)), tuple(range(9 - taps, 9))] for taps in range(1, 10)]
    libraries.append([*PAPER_SHAPES, (1, 4), (0, 8), tuple(range(9))])
    cases = itertools.product(libraries, (0, 0.4, 1))
    check_cases(
        cases,
        lambda net, shapes, kept: net.conv(net.input(7, 9, 11), 6, shapes=shapes, kept=kept),
        ["unstructured"],
        sparse=sparse,
    )


def test_1x1_layers(check_cases):
    sizes = [(1, 1), (2, 3), (7, 7), (14, 15), (29, 31)]
    cases = [*itertools.product(sizes, [(1, 1), (3, 6), (19, 9), (70, 33)], STRIDES[:2], [0.15, 1])]
    cases.append(((7, 7), (2100, 10), (1, 1), 0.2))

    def make(net, size, widths, stride, kept):
        return net.pointwise(net.input(*size, widths[0]), widths[1], stride, kept)

    check_cases(cases, make, ["conv1x1"])


def test_other_kernel_sizes(check_cases):
    def make(net, size, stride, padding, is_dense):
        shapes = None if is_dense else [(tap,) for tap in range(size * size)]
        return net.conv(net.input(19, 22, 3), 10, stride, padding, size=size, shapes=shapes, kept=1)

    check_cases(itertools.product([2, 3, 5, 7], STRIDES, ["same", "valid"], [True, False]), make)


def test_depthwise_layers(check_cases):
    sizes = [(5, 5), (7, 8), (15, 30), (5, 105)]
    cases = itertools.product(sizes, [1, 6, 17], [1, 3, 5], [(1, 1), (2, 2), (3, 1)], ["same", "valid"])

    def make(net, size, channels, side, stride, padding):
        return net.depthwise(net.input(*size, channels), side, stride, padding, "relu6" if channels == 6 else None)

    check_cases(cases, make, ["depthwise"])


def test_dilated_layers(check_cases):
    def make(net, kind, size, dilation, stride, padding, side):
        x = net.input(*side, 6)
        if kind == "depthwise":
            return net.depthwise(x, size, stride, padding, dilation=dilation)
        return net.conv(
            x, 5, stride, padding, None, dilation, size=size, shapes=None, kept=0.2 if kind == "sparse" else 1
        )

    kinds = ["depthwise", "sparse", "dense"]
    cases = [*itertools.product(kinds, [2, 3, 5], [2, 3], STRIDES[:2], ["same", "valid"], [(14, 19)])]
    cases += itertools.product(kinds, [3], [2, 12, 64], STRIDES[:1], ["same"], [(5, 4), (9, 150)])
    check_cases(cases, make)


def test_long_strides(check_cases):
    def make(net, size, stride, padding):
        return net.conv(net.input(21, 26, 3), 6, stride, padding, size=size, shapes=None, kept=0.7)

    check_cases(itertools.product([1, 3, 4, 7], [(3, 3), (4, 4), (1, 8)], ["same", "valid"]), make)


def test_grouped_layers(check_cases):
    def make(net, groups, channels, filters, size):
        x = net.input(9, 10, groups * channels)
        if channels == 1 and filters > 1:
            return net.depthwise(x, size, times=filters)
        return net.conv(x, groups * filters, groups=groups, size=size, shapes=None, kept=0.8)

    check_cases(itertools.product([2, 3, 16], [1, 2, 8], [1, 3, 8], [1, 3]), make)


def test_every_strip_of_a_depthwise_layer(check_cases):
    def make(net, width, size, stride):
        # One row of pixels is cut into as many patches as there are lanes.
        return net.depthwise(net.input(1 + width % 2, width * stride, 2), size, (stride, stride))

    widths = sorted({lanes * strip - short for lanes in (4, 8, 16) for strip in range(1, 9) for short in (0, 1)})
    check_cases(itertools.product(widths, [3, 5, 7], [1, 2]), make)


def test_padding_is_folded(check_cases):
    pads = [(0, 0, 0, 0), (1, 1, 1, 1), (0, 1, 0, 1), (2, 0, 0, 3), (9, 7, 12, 20)]
    cases = itertools.product(pads, STRIDES[:3], ["valid", "same"], [3, 18], ["3x3", "1x1", "depthwise"])

    def make(net, pad, stride, padding, side, kind):
        x = net.pad(net.input(side, side + 1, 5), *pad)
        if kind == "depthwise":
            return net.depthwise(x, 3, stride, padding)
        return net.conv(x, 4, stride, padding, kept=0.8) if kind == "3x3" else net.pointwise(x, 4, stride, 0.8)

    check_cases(cases, make)


def test_activation_add_and_pool_are_fused(check_cases):
    clamps = [None, "relu", "relu6"]
    sizes = [(2, 3), (13, 21), (16, 16)]
    cases = list(itertools.product(["conv", "pointwise"], clamps[::2], [False, True], clamps, [False, True], sizes))

    def make(net, kind, first, adds, second, pools, size):
        x = net.input(*size, 9)
        y = getattr(net, kind)(x, 9, activation=first)
        y = net.add(x, y) if adds else y
        y = net.unary(second.upper(), y) if second else y
        return net.pool(y) if pools else y

    verdicts = check_cases(cases, make)["verdicts"]
    assert "elementwise" not in {verdict["kernel"] for verdict in verdicts}
    assert sum(verdict["kernel"] == "max-pool" for verdict in verdicts) < sum(case[4] for case in cases)


def test_pools_additions_and_activations_by_themselves(check_cases):
    def pool(net, size, stride, padding, pad_value, channels):
        x = net.input(9, 10, channels)
        if pad_value is not None and size > 1 and padding == "valid":
            x = net.pad(x, 1, 1, 1, 1, pad_value)
        return net.pool(x, size, stride, padding, "relu6" if channels == 5 else None)

    def add(net, channels, activation, before):
        x = net.input(9, 10, channels)
        y = {"add": lambda: x, "depthwise": lambda: net.depthwise(x), "clamp": lambda: net.unary("RELU6", x)}[before]()
        return net.add(y, net.input(9, 10, channels), activation)

    pools = itertools.product([pool], [1, 2, 3], [1, 2, 3], ["valid", "same"], [None, 0.0, -np.inf], [5, 20])
    adds = itertools.product([add], [1, 5, 20], [None, "relu", "unit"], ["add", "depthwise", "clamp"])
    check_cases([*pools, *adds], lambda net, make, *case: make(net, *case))


def tile_names(variant, folder):
    (folder / "tiles.c").write_text(f'#include "{KERNELS.with_name("targets.h")}"\nTILES(X)\n')
    zig("cc", "-E", "-P", f"-D{variant.name.upper().replace('-', '_')}", folder / "tiles.c", "-o", folder / "tiles.i")
    return [
        "{}-{}x{}x{}".format(*tile)
        for tile in re.findall(r"X\((\w+), (\d), (\d), (\d+)\)", (folder / "tiles.i").read_text())
    ]


@pytest.mark.parametrize("variant", VECTOR_VARIANTS, indirect=True)
def test_every_tile(check_cases, branches, variant, tmp_path):
    cases = list(enumerate(tile_names(variant, tmp_path)))
    assert len(cases) >= 20

    def make(net, number, tile):
        # On any grid, the patches are larger than any tile.
        x, filters = net.input(66, 114, 11), 2 + number % 4
        y = net.pointwise(x, filters, kept=0.5) if "direct" in tile else net.conv(x, filters, kept=0.5)
        is_even = not any(int(side) % 2 for side in tile.split("x")[1:])
        return net.pool(y) if is_even else net.add(y, net.input(*net.shape(y)[1:])) if number % 2 else y

    def tilings(placement):
        return {v["key"]: v["tiling"] for v in sorted(placement["verdicts"], key=lambda v: v["node"]) if "key" in v}

    path = branches(cases, make).save(tmp_path / "keys.tflite")
    with variant.target.start(path, claim="all", **variant.options) as engine:
        wanted = dict(zip(tilings(engine.placement()), (f"{tile}/3" for _, tile in cases), strict=True))
    (tmp_path / "tuning").write_text("edgekit-tuning 1\n" + "".join(f"{k} {v}\n" for k, v in wanted.items()))
    assert tilings(check_cases(cases, make, tuning=tmp_path / "tuning")) == wanted


@pytest.mark.parametrize(("threads", "side"), [(1, 9), (2, 57), (3, 20), (8, 57)])
def test_a_residual_network(check, variant, threads, side):
    # In int8, each layer's odd step is carried through the rest.
    placement = check(residual_net(side, int8=variant.precision == "int8"), threads, steps=12)
    assert "edgekit" in {partition["source"] for partition in placement["plan"]}


def test_batches(check_cases):
    check_cases([(1,), (3,)], lambda net, batch: net.pool(net.conv(net.input(8, 6, 5, batch), 7), 3))
