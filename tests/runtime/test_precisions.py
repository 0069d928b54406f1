"""Files in uint8, with int8 weights alone, and with both int8 and float layers."""

import itertools

import pytest

from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host
from tests.support.graphs import Net
from tests.support.precisions import as_uint8, round_weights, switch_precision, with_int8_weights
from tests.support.targets import INT8_VARIANTS, NAMES

LAYERS = {
    "pattern": lambda net: net.conv(net.input(9, 11, 7), 40, activation="relu6"),
    "dense": lambda net: net.conv(net.input(9, 11, 3), 6, (2, 2), shapes=None, kept=1),
    "1x1": lambda net: net.pointwise(net.input(9, 11, 70, 2), 6),
    "depthwise": lambda net: net.depthwise(net.input(9, 11, 6)),
    "5x5 depthwise": lambda net: net.depthwise(net.input(9, 11, 6), 5, (2, 2)),
    "multiplying depthwise": lambda net: net.depthwise(net.input(9, 11, 3), times=2),
    "one sparse row": lambda net: net.dense(net.vectors(1, 300), net.matrix(33, 300, 0.03)),
    "two dense rows": lambda net: net.dense(net.vectors(2, 70), net.matrix(33, 70, 1)),
    "many rows": lambda net: net.dense(net.vectors(20, 70), net.matrix(33, 70, 0.3)),
}


def sources(placement):
    return {partition["source"] for partition in placement["plan"]}


@pytest.mark.parametrize("variant", INT8_VARIANTS, indirect=True)
def test_uint8(check, branches):
    others = {
        "add": lambda net: net.add(net.input(9, 11, 5), net.input(9, 11, 5)),
        "constant": lambda net: net.binary("MUL", net.input(9, 11, 5), net.floats(5)),
        "pad and pool": lambda net: net.pool(net.pad(net.input(9, 11, 5), 1, 1, 1, 1)),
        "reshape": lambda net: net.reshape(net.input(9, 11, 5), 99, 5),
        "softmax": lambda net: net.softmax(net.vectors(1, 10)),
    }
    cases = list(itertools.product(LAYERS, range(3))) + [(name, 0) for name in others]
    net = as_uint8(branches(cases, lambda net, name, _: (LAYERS | others)[name](net)))
    assert sources(check(net, sparse=False, labels=cases)) == {"edgekit"}


@pytest.mark.parametrize("variant", NAMES, indirect=True)
@pytest.mark.parametrize(("is_dequantised", "sparse"), [(False, False), (False, True), (True, False)])
def test_int8_weights_with_float_activations(variant, tmp_path, is_dequantised, sparse):
    """The stock runtime would also round the activations, so it gets the same weights as floats."""
    net = Net()
    net.output(*(make(net) for make in LAYERS.values()))
    rounded = round_weights(net)
    with Host().start_litert(net.save(tmp_path / "floats.tflite", sparse=False), 1, None) as stock:
        expected = net.split_outputs(stock.run(*net.inputs))
    path = with_int8_weights(net, rounded, is_dequantised).save(tmp_path / "net.tflite", sparse)
    with variant.target.start(path, claim="all") as engine:
        for name, ours, theirs in zip(LAYERS, net.split_outputs(engine.run(*net.inputs)), expected, strict=True):
            assert relative_error(ours, theirs) < 1e-5, name
        assert sources(engine.placement()) == {"edgekit"}


@pytest.mark.parametrize("variant", INT8_VARIANTS, indirect=True)
def test_float_layers_between_int8_ones(check_cases):
    def make(net, size):
        x = switch_precision(net, net.pool(net.input(*size, 7), 1, 1))
        return switch_precision(net, net.conv(x, 5, kept=0.6, activation="relu"))

    check_cases([((1, 1),), ((9, 11),), ((40, 64),)], make, threads=2)
