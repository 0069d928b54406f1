"""Fully connected layers over many rows, and the ops between them, at every precision."""

import itertools

import numpy as np
import pytest

from edgekit.deployment.devices.host import Host
from tests.support.encoders import encoder_block
from tests.support.graphs import Net
from tests.support.targets import FLOAT_VARIANTS

SHAPES = [(1, 1), (2, 7), (9, 1), (1, 37, 70), (3, 17, 5), (2, 3, 33, 16), (1, 1, 1, 20, 6)]


def test_many_rows_times_a_matrix(check_cases):
    def make(net, leading, widths, kept, block):
        return net.dense(net.tensor(*leading, widths[0]), net.matrix(widths[1], widths[0], kept, block))

    blocks = [(0.2, (1, 1)), (0.3, (1, 4)), (0.3, (4, 1)), (1, (1, 1))]
    cases = [
        (*case, *block)
        for case in itertools.product([(9,), (1, 70), (3, 5), (2, 2, 17)], [(7, 5), (90, 33)])
        for block in blocks
    ]
    check_cases(cases, make, ["conv1x1"], threads=2)


def test_softmax(check_cases):
    check_cases(
        itertools.product(SHAPES[:-1], [1.0, 0.3]), lambda net, shape, beta: net.softmax(net.tensor(*shape), beta)
    )


@pytest.mark.parametrize("variant", FLOAT_VARIANTS, indirect=True)
def test_softmax_takes_masks_and_large_scores(check):
    net = Net()
    net.output(net.softmax(net.tensor(2, 12, 21)), net.softmax(net.tensor(2, 12, 21)))
    net.inputs[0][..., 5:] = np.finfo(np.float32).min
    net.inputs[1] = (net.inputs[1] * 100).round()
    check(net)


def test_means_of_the_last_axis(check_cases, variant):
    operations = ["MEAN"] + ["SUM"] * (variant.precision != "int8")
    cases = itertools.product(SHAPES, [False, True], operations)
    check_cases(cases, lambda net, shape, *case: net.channel_mean(net.tensor(*shape), *case), threads=2)


@pytest.mark.parametrize("threads", [1, 2])
def test_products_of_two_activations(check_cases, threads):
    def make(net, stacks, sides, is_transposed):
        rows, depth, columns = sides
        second = net.tensor(*stacks[1], *((columns, depth) if is_transposed else (depth, columns)))
        return net.matrix_product(net.tensor(*stacks[0], rows, depth), second, is_transposed)

    sides = [(1, 1, 1), (5, 7, 3), (17, 16, 9), (33, 5, 6), (97, 66, 61)]
    stacks = [((), ()), ((3,), (3,)), ((2, 2), (2, 2)), ((2, 3), (3,)), ((2, 3), (2, 1))]
    check_cases(itertools.product(stacks, sides, [False, True]), make, threads=threads)


def test_heads_are_split_and_merged_in_one_step(check_cases):
    def joint(net, x, heads, depth):
        parts = net.transpose(net.reshape(x, 1, 19, 3, heads, depth), 2, 0, 3, 1, 4)
        third = net.strided_slice(parts, slice(2, 3), *[slice(None)] * 4)
        return net.reshape(third, 1, heads, 19, depth)

    def apart(net, x, heads, depth):
        return net.transpose(net.reshape(x, 1, 19, 3 * heads, depth), 0, 2, 1, 3)

    def make(net, split, heads, depth, in_patches):
        x = net.tensor(1, 19, 3 * heads * depth)
        y = split(net, net.softmax(x) if in_patches else x, heads, depth)
        return net.reshape(net.transpose(net.unary("RELU", y), 0, 2, 1, 3), 19, net.shape(y)[1] * depth)

    verdicts = check_cases(itertools.product([joint, apart], [2, 3], [6, 8], [False, True]), make, threads=2)[
        "verdicts"
    ]
    assert {verdict["kernel"] for verdict in verdicts} == {"softmax", "split-heads", "elementwise", "merge-heads"}


def test_what_only_looks_like_heads_keeps_its_own_order(check_cases):
    def make(net, shape, order):
        turned = net.transpose(net.reshape(net.softmax(net.tensor(1, 6, 24)), *shape), *order)
        return net.concatenate(net.reshape(turned, 1, 6, 24), net.reshape(net.unary("RELU", turned), 1, 6, 24), axis=1)

    check_cases(
        itertools.product([(1, 6, 4, 6), (1, 4, 6, 6), (1, 6, 6, 4), (6, 1, 6, 4)], itertools.permutations(range(4))),
        make,
    )


def test_patch_embeddings(check_cases):
    def make(net, size, side, kept):
        if kept is None:
            return net.space_to_depth(net.input(2 * size, 3 * size, 3, 2), size)
        return net.conv(net.input(side, 48, 3, 2), 10, (size, size), "valid", size=size, shapes=None, kept=kept)

    check_cases(itertools.product([8, 16], [32, 37], [0.3, 1, None]), make)


@pytest.mark.parametrize("variant", FLOAT_VARIANTS, indirect=True)
def test_encoder_blocks(check_cases):
    def make(net, tokens, has_mask):
        return encoder_block(
            net, net.tensor(1, tokens, 24), 3, 0.4, net.tensor(1, 1, tokens, tokens) if has_mask else None
        )

    check_cases(itertools.product([1, 5, 37], [False, True]), make, threads=2)


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize(("kept", "expected"), [(0.15, ["edgekit"]), (1, [])])
def test_a_pruned_encoder_is_one_partition_and_a_dense_one_is_left(tmp_path, int8, kept, expected):
    net = Net(int8=int8)
    net.output(encoder_block(net, net.tensor(1, 64, 256), 4, kept))
    with Host().start_litert(net.save(tmp_path / "net.tflite"), 1, {}) as engine:
        sources = [partition["source"] for partition in engine.placement()["plan"]]
    assert (sources if expected else [source for source in sources if source == "edgekit"]) == expected
