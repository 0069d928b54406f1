"""Weights as other converters store them."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import edgekit
from edgekit.deployment.devices.host import Host
from tests.support.activations import ACTIVATIONS
from tests.support.encodings import store_as_halves, store_sparsely
from tests.support.graphs import Net
from tests.support.targets import FLOAT_VARIANTS


def sources(placement):
    return [partition["source"] for partition in placement["plan"]]


def weights_of(net):
    """The second input of each op, where that is a constant."""
    return [op.inputs[1] for op in net.graph.operators if len(op.inputs) == 3]


def every_weighted_layer(net):
    x = net.conv(net.input(12, 10, 8), 16, activation="relu")
    x = net.depthwise(net.pointwise(x, 24))
    if net.int8:
        return net.output(x)
    x = net.transposed_conv(ACTIVATIONS["PReLU"](net, x), 8, 2, kept=0.3)
    x = net.dense(net.mean(net.binary("MUL", x, 0.5)), net.matrix(320, 8, 1))
    return net.output(net.dense(x, net.matrix(200, 320, 0.03)))


@pytest.mark.parametrize("variant", FLOAT_VARIANTS, indirect=True)
@pytest.mark.parametrize("block", [None, {}, {-1: 4}], ids=["dense", "csr", "blocks"])
def test_float16_weights(check, block):
    net = every_weighted_layer(Net())
    weights, halves = weights_of(net), store_as_halves(net)
    for number in weights if block is not None else ():
        store_sparsely(net, halves[number], {len(net.shape(number)) + axis: side for axis, side in block.items()})
    assert sources(check(net, sparse=False)) == ["edgekit"]


@pytest.mark.parametrize("variant", FLOAT_VARIANTS[:2], indirect=True)
def test_every_finite_float16_is_read_exactly(variant, tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = halves[np.isfinite(halves)].astype(np.float32)[None]
    net = Net()
    store_as_halves(net.output(net.binary("MUL", net.vectors(*values.shape), net.constant(values))))
    with variant.target.start(net.save(tmp_path / "net.tflite", sparse=False), claim="all") as engine:
        assert sources(engine.placement()) == ["edgekit"]
        np.testing.assert_array_equal(engine.run(np.ones_like(values)), values[0])


@pytest.mark.parametrize(
    ("block", "order", "sparse_levels"),
    [
        ({3: 4}, None, None),
        ({0: 4, 3: 2}, None, None),
        ({}, [3, 1, 2, 0], None),
        ({0: 2}, None, [0, 3]),
        ({}, None, [1, 2, 3]),
    ],
)
def test_blocks_and_other_orders(check, variant, block, order, sparse_levels):
    net = variant.net()
    x = net.input(9, 10, 16)
    net.output(net.conv(x, 8, kept=0.15), net.pointwise(x, 12, kept=0.1))
    for number in weights_of(net):
        store_sparsely(net, number, block, order, sparse_levels)
    assert sources(check(net, sparse=False)) == ["edgekit"]


DAMAGES = {
    "block that does not divide": lambda sparsity: setattr(sparsity.dimMetadata[4], "denseSize", 3),
    "block of no axis": lambda sparsity: setattr(sparsity, "blockMap", [7]),
    "axis twice": lambda sparsity: setattr(sparsity, "traversalOrder", [0, 0, 2, 3, 4]),
    "too many filters": lambda sparsity: setattr(sparsity.dimMetadata[0], "denseSize", 13),
    "block past the end": lambda sparsity: sparsity.dimMetadata[3].arrayIndices.values.put(-1, 4),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_blocks_are_declined(is_taken, tmp_path, damage):
    net = Net()
    net.output(net.pointwise(net.input(9, 10, 16), 12))
    DAMAGES[damage](store_sparsely(net, weights_of(net)[0], {3: 4}).sparsity)
    assert not is_taken(net.save(tmp_path / "net.tflite", sparse=False))


def test_a_pruned_float16_model_is_taken_by_default(tmp_path):
    net = Net()
    net.output(net.conv(net.conv(net.input(28, 28, 64), 64), 64))
    store_as_halves(net)
    with Host().start_litert(net.save(tmp_path / "net.tflite", sparse=False), 1, {}) as engine:
        assert sources(engine.placement()) == ["edgekit"]


def test_unpacked_weights_may_be_an_output_of_the_model(tmp_path):
    net = Net()
    shared = net.weights(8, 8)
    expected = net.model.buffers[net.graph.tensors[shared].buffer].data.view(np.float32)
    net.output(net.conv(net.input(9, 10, 8), 8, shared=shared), shared)
    store_sparsely(net, shared, {})
    interpreter = Interpreter(
        str(net.save(tmp_path / "net.tflite", sparse=False)),
        experimental_delegates=[load_delegate(edgekit.delegate_path(), {"claim": "all"})],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(shared).ravel(), expected)
