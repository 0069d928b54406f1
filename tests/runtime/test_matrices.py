"""Fully connected layers and embedding lookups."""

import itertools

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import edgekit
from edgekit.deployment.devices.host import Host
from tests.support.graphs import Net
from tests.support.targets import NAMES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
in_fp32 = pytest.mark.parametrize("variant", NAMES, indirect=True)


def kernels(placement):
    return [verdict.get("kernel", "").partition("/")[0] for verdict in placement["verdicts"]]


@in_fp32
@pytest.mark.parametrize("sparse", [True, False])
def test_products_of_every_shape(check, variant, sparse):
    net, cases = Net(), list(itertools.product([1, 15, 16, 17, 70], [1, 7, 300], [1, 2, 3, 4, 5, 8, 9]))
    for number, (rows, columns, batch) in enumerate(cases):
        weights = net.matrix(rows, columns, kept=[0.05, 0.4, 0, 0.1, 1][number % 5])
        activation = [None, "relu", "relu6", None][number % 4]
        net.output(net.dense(net.vectors(batch, columns), weights, activation, bias=number % 3 > 0))
    expected = {"sparse-fc", "conv1x1"} | (set() if variant.name == "reference" else {"dense-fc"})
    assert set(kernels(check(net, sparse=sparse, labels=cases))) == expected


@in_fp32
def test_threads_share_a_large_product_with_uneven_rows(check):
    net = Net()
    weights = net.matrix(1500, 600, kept=np.linspace(0, 1, 1500)[:, None] ** 6)
    assert "sparse-fc" in kernels(check(net.output(net.dense(net.vectors(7, 600), weights)), threads=3))


@in_fp32
def test_an_unrolled_layer_with_a_tied_embedding(check):
    net = Net()
    weights = net.matrix(200, 200, kept=0.05)
    x = net.lookup(weights, [199, 0, 7])
    for _ in range(3):
        x = net.unary("TANH", net.dense(net.dense(x, weights, "relu"), weights))
    net.inputs[0] = net.inputs[0].view(np.float32)
    placement = check(net.output(x), junk=False)
    assert (kernels(placement).count("sparse-fc"), kernels(placement).count("sparse-lookup")) == (9, 2)


@in_fp32
def test_weights_that_another_op_needs_are_still_expanded(check):
    net = Net()
    weights = net.matrix(20, 30, kept=0.2)
    net.output(net.unary("ABS", weights), net.dense(net.vectors(2, 30), weights))
    assert "another layer needs these weights dense" in str(check(net))


@pytest.mark.parametrize(
    ("kept", "batch", "is_taken"), [(0.025, 1, True), (0.1, 3, True), (0.5, 1, False), (1, 3, False)]
)
def test_only_what_gains_is_taken(tmp_path, kept, batch, is_taken):
    net = Net()
    net.output(net.dense(net.vectors(batch, 512), net.matrix(2000, 512, kept)))
    with Host().start_litert(net.save(tmp_path / "net.tflite"), 1, {}) as engine:
        assert ("sparse-fc" in kernels(engine.placement())) == is_taken


@pytest.mark.unsanitised
def test_sparse_weights_are_never_expanded(tmp_path):
    net = Net()
    x = net.unary("ABS", net.lookup(net.matrix(8000, 512, kept=0.01), [5]))
    net.output(net.dense(x, net.matrix(8000, 512, kept=0.01)))
    with Host().start_litert(net.save(tmp_path / "net.tflite"), 1, {}) as engine:
        engine.run(*net.inputs)
        assert [part["source"] for part in engine.placement()["plan"]] == ["edgekit", "xnnpack", "edgekit"]
        assert engine.costs()["peak_memory_bytes"] < 8000 * 512 * 4 / 2


def test_a_resize_may_change_a_layers_kernel(tmp_path):
    net = Net()
    path = net.output(net.dense(net.vectors(1, 512), net.matrix(2000, 512, 0.15))).save(tmp_path / "net.tflite")
    ours, stock = (
        Interpreter(str(path), experimental_delegates=[load_delegate(edgekit.delegate_path())]),
        Interpreter(str(path)),
    )
    for batch in (1, 5, 64, 1):
        inputs = net.random.standard_normal((batch, 512), np.float32)
        for interpreter in (ours, stock):
            interpreter.resize_tensor_input(net.graph.inputs[0], inputs.shape)
            interpreter.allocate_tensors()
            interpreter.set_tensor(net.graph.inputs[0], inputs)
            interpreter.invoke()
        np.testing.assert_allclose(*(each.get_tensor(net.graph.outputs[0]) for each in (ours, stock)), atol=1e-4)


def test_the_stock_runtime_resizes_a_batch_and_refuses_a_bad_index(tmp_path):
    net = Net()
    path = net.output(net.dense(net.lookup(net.matrix(50, 9, 0.3), [1]), net.matrix(5, 9, 0.3))).save(tmp_path / "net")
    delegates, results = [load_delegate(edgekit.delegate_path(), {"claim": "all"})], []
    for interpreter in (Interpreter(str(path)), Interpreter(str(path), experimental_delegates=delegates)):
        interpreter.resize_tensor_input(net.graph.inputs[0], [6])
        interpreter.allocate_tensors()
        interpreter.set_tensor(net.graph.inputs[0], np.arange(44, 50, dtype=np.int32))
        interpreter.invoke()
        results.append(interpreter.get_tensor(net.graph.outputs[0]))
    np.testing.assert_allclose(*results, atol=1e-5)
    interpreter.set_tensor(net.graph.inputs[0], np.arange(45, 51, dtype=np.int32))
    with pytest.raises(RuntimeError, match="outside the 50 rows"):
        interpreter.invoke()
