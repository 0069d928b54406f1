"""Which sparse encoding weights get, and that stock LiteRT reads it."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.graph import read_graph
from edgekit.deployment.devices.host import Host
from tests.support.graphs import Net


def pruned_layer(kind, channels, block, kept):
    net = Net(int8=kind == "int8")
    if kind == "linear":
        net.output(net.dense(net.vectors(5, channels), net.matrix(64, channels, 1)))
    else:
        net.output(net.pointwise(net.input(6, 6, channels), 64, kept=1))
    buffer = net.model.buffers[net.graph.tensors[net.graph.operators[0].inputs[1]].buffer]
    mask = (net.random.random((64, channels)) < kept).repeat(block, 1)[:, :channels]
    buffer.data = (buffer.data.view(np.int8 if net.int8 else np.float32) * mask.ravel()).view(np.uint8)
    return net


def stored_block(path):
    """None for dense weights."""
    for tensor in flatbuffer_utils.read_model(str(path)).subgraphs[0].tensors:
        if tensor.sparsity:
            return 1 if tensor.sparsity.blockMap is None else tensor.sparsity.dimMetadata[-1].denseSize
    return None


def stock_output(net, path, resolver):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    interpreter.set_tensor(net.graph.inputs[0], net.inputs[0])
    interpreter.invoke()
    return interpreter.get_tensor(net.graph.outputs[0])


@pytest.mark.parametrize(
    ("kind", "channels", "block", "kept", "expected"),
    [
        ("float", 96, 4, 0.2, 4),
        ("float", 96, 2, 0.2, 2),
        ("float", 96, 1, 0.2, 1),
        ("float", 95, 4, 0.2, 1),
        ("float", 96, 4, 0.9, None),
        ("linear", 1200, 4, 0.2, 4),
        ("int8", 96, 4, 0.2, 4),
        ("int8", 96, 4, 0.5, 4),
        ("int8", 96, 1, 0.5, None),
        ("int8", 98, 4, 0.2, 2),
    ],
)
def test_the_smallest_encoding_is_used_and_every_runtime_reads_it(tmp_path, kind, channels, block, kept, expected):
    net = pruned_layer(kind, channels, block, kept)
    dense, sparse = net.save(tmp_path / "dense.tflite", sparse=False), net.save(tmp_path / "sparse.tflite")
    assert stored_block(sparse) == expected
    assert (sparse.stat().st_size < dense.stat().st_size) == bool(expected)
    assert read_graph(sparse).layers()[0].sparsity == read_graph(dense).layers()[0].sparsity
    for resolver in (OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO):
        wanted = stock_output(net, dense, resolver)
        np.testing.assert_allclose(stock_output(net, sparse, resolver), wanted, atol=1e-4)
    with Host().start_litert(sparse, 1, {"claim": "all"}) as engine:
        np.testing.assert_allclose(engine.run(*net.inputs), wanted.ravel(), atol=1 if net.int8 else 1e-4)
        assert [partition["source"] for partition in engine.placement()["plan"]] == ["edgekit"]
