"""Seeded random graphs in the stock Python runtime: resized, in batches, and in several interpreters at once."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import edgekit
from edgekit.bundle.tolerance import relative_error
from tests.support.graphs import Net
from tests.support.random_graphs import grow_at_random

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def delegate(**options):
    return load_delegate(edgekit.delegate_path(), {"claim": "all"} | options)


def load(path, *delegates, resolver=OpResolverType.AUTO):
    return Interpreter(str(path), experimental_delegates=list(delegates), experimental_op_resolver_type=resolver)


def answers(interpreter, batch):
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, batch.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, batch)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def assert_same(ours, theirs):
    assert [output.shape for output in ours] == [output.shape for output in theirs]
    assert max(map(relative_error, ours, theirs)) < 1e-5


def random_net(seed):
    net, choices = Net(seed), random.Random(seed)
    x = net.input(choices.randint(8, 24), choices.randint(8, 24), choices.randint(1, 9))
    return grow_at_random(net, choices, [x, net.conv(x, 6, kept=0.6)], resizable=True)


def random_batches(net, count):
    """Every third differs from the model's input only in the number of images."""
    _, *sides, channels = net.inputs[0].shape
    for number in range(count):
        height, width = net.random.integers(8, 34, 2) if number % 3 else sides
        values = net.random.normal(0, 60 if net.int8 else 3, (net.random.integers(1, 5), height, width, channels))
        yield values.clip(-128, 127).astype(net.inputs[0].dtype)


@pytest.mark.parametrize("seed", range(24))
def test_a_resized_graph_is_right_or_refused_as_by_the_stock_runtime(tmp_path, seed):
    net = random_net(seed)
    path = net.save(tmp_path / "net.tflite")
    # Without XNNPACK, a delegated node can only be edgekit's.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if seed % 2 else OpResolverType.AUTO
    ours = load(path, delegate(threads=1 + seed % 3), resolver=resolver)
    for batch in [*random_batches(net, 5), net.inputs[0]]:
        try:
            expected = answers(load(path, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES), batch)
        except RuntimeError:
            # Two tensors that are added were alike only at the first size.
            assert batch.shape[1:] != net.inputs[0].shape[1:]
            with pytest.raises(RuntimeError):
                answers(ours, batch)
        else:
            assert_same(answers(ours, batch), expected)
            assert "DELEGATE" in {op["op_name"] for op in ours._get_ops_details()}


@pytest.mark.parametrize("seed", range(4))
def test_resized_int8_layers_are_within_a_step(tmp_path, seed):
    net = Net(seed, int8=True)
    x = net.input(9, 9, 3 + 2 * seed)
    net.output(net.conv(x, 7), net.conv(x, 4, (2, 2)), net.pointwise(x, 9), net.depthwise(x), net.pool(x, 3))
    ours = load(net.save(tmp_path / "net.tflite"), delegate(threads=1 + seed % 2))
    stock = load(net.save(tmp_path / "dense.tflite", sparse=False), resolver=OpResolverType.BUILTIN_REF)
    for batch in random_batches(net, 4):
        for actual, expected in zip(answers(ours, batch), answers(stock, batch), strict=True):
            np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=1)


def wide_product():
    """Large enough to be shared among threads."""
    net = Net()
    return net.output(net.dense(net.vectors(5, 600), net.matrix(1000, 600, kept=0.4)))


@pytest.mark.parametrize(("is_shared", "threads"), [(True, 1), (True, 3), (False, 2)])
def test_interpreters_run_and_resize_at_once(tmp_path, is_shared, threads):
    nets, shared = [random_net(1), random_net(2), wide_product()], delegate(threads=threads)
    paths = [net.save(tmp_path / f"{number}.tflite") for number, net in enumerate(nets)]
    together = threading.Barrier(len(nets), timeout=60)

    def serve(path, batches):
        interpreter = load(path, shared if is_shared else delegate(threads=threads))
        together.wait()
        return [answers(interpreter, batch) for batch in batches]

    inputs = [[np.concatenate([net.inputs[0] * turn] * (1 + turn // 4)) for turn in range(1, 9)] for net in nets]
    with ThreadPoolExecutor(len(nets)) as pool:
        results = list(pool.map(serve, paths, inputs))
    for path, batches, outputs in zip(paths, inputs, results, strict=True):
        stock = load(path)
        for batch, ours in zip(batches, outputs, strict=True):
            assert_same(ours, answers(stock, batch))


def test_an_interpreter_outlives_another_with_the_same_delegate(tmp_path):
    net, shared = random_net(0), delegate(threads=2)
    path = net.save(tmp_path / "net.tflite")
    first, second = load(path, shared), load(path, shared)
    answers(first, net.inputs[0])
    del first
    assert_same(answers(second, net.inputs[0]), answers(load(path), net.inputs[0]))
