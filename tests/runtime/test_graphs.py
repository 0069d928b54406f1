"""Fusion and layout planning must hold in any graph, and not only in the usual networks."""

import random

import pytest

from tests.support.graphs import ACTIVATIONS, Net
from tests.support.random_graphs import grow_at_random
from tests.support.targets import FLOAT_VARIANTS, INT8_VARIANTS

in_floats = pytest.mark.parametrize("variant", FLOAT_VARIANTS, indirect=True)


@in_floats
@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(check, variant, seed):
    net, choices = Net(seed), random.Random(seed)
    for _ in range(25):
        tensors = [net.input(choices.randint(1, 40), choices.randint(1, 40), choices.randint(1, 12))]
        if seed == 3:
            # Wide enough to be worth taking, so that partitions end at random places.
            tensors.append(net.conv(net.conv(net.conv(tensors[0], 64), 64), 12))
        grow_at_random(net, choices, tensors)
    if variant.precision == "fp16":
        # Errors count against the largest output, and a narrow clamp would hide how large the rounded sums were.
        net.inputs = [values / 4 for values in net.inputs]
        for options in (op.builtinOptions for op in net.graph.operators):
            if getattr(options, "fusedActivationFunction", None) == ACTIVATIONS["unit"]:
                options.fusedActivationFunction = ACTIVATIONS["relu6"]
    placement = check(net, threads=1 + seed % 2, claim="faster" if seed == 3 else "all")
    assert {"edgekit", "xnnpack"} <= {partition["source"] for partition in placement["plan"]}


@pytest.mark.parametrize("variant", INT8_VARIANTS, indirect=True)
@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_in_int8(check, seed):
    net, choices = Net(seed, int8=True), random.Random(seed)
    for _ in range(20):
        grow_at_random(
            net, choices, [net.input(choices.randint(8, 40), choices.randint(8, 40), choices.randint(1, 16))]
        )
    # Each op may be a step off, and the next ones magnify that. A wrong layout or fusion is off nearly everywhere.
    check(net, threads=1 + seed % 2, steps=8, share=0.1)


@in_floats
def test_weights_shared_with_a_layer_that_is_left_to_xnnpack(check):
    net = Net()
    x, shared = net.input(12, 12, 8), net.weights(8, 8)
    placement = check(net.output(net.conv(net.conv(x, 8, shared=shared), 8, (9, 9), shared=shared)))
    reasons = [verdict.get("reason") for verdict in placement["verdicts"]]
    assert "another layer needs these weights dense" in reasons
    assert None in reasons
