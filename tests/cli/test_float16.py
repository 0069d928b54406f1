import shutil

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edgekit
from edgekit.bundle.folder import publish
from edgekit.bundle.graph import read_flatbuffer, read_graph
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import inputs_of
from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host
from edgekit.export.float16 import run_main_graph, store_in_float16
from edgekit.tasks.captioning.running import first_probabilities
from tests.support.foreign import imported
from tests.support.graphs import Net


def stored_types(path):
    """Of the constants that are large enough to matter."""
    model = read_flatbuffer(path)
    buffers = ((tensor, model.buffers[tensor.buffer].data) for graph in model.subgraphs for tensor in graph.tensors)
    return [tensor.type for tensor, data in buffers if data is not None and len(data) >= 512]


def test_every_kind_of_layer_runs_in_float16_in_stock_litert_and_on_the_delegate(tmp_path):
    net = Net()
    x = net.conv(net.conv(net.input(12, 12, 3), 32, shapes=None, kept=1), 64, name="pruned")
    x = net.transposed_conv(net.pointwise(net.depthwise(x), 64, name="pointwise"), 64, 2)
    words = net.lookup(net.matrix(200, 64, 1), [0, 1])
    net.output(net.dense(net.mean(x), net.matrix(100, 64, 0.1)), net.dense(words, net.matrix(32, 64, 1)))
    source = net.save(tmp_path / "m.tflite", sparse=False)
    wide, half = imported(source, tmp_path / "wide"), imported(source, tmp_path / "half", float16=True)
    sample = half.sample()
    for name in ("model.tflite", "dense.tflite"):
        assert set(stored_types(half.file(name))) == {schema.TensorType.FLOAT16}
        assert 1e-6 < relative_error(sample[name], wide.sample()[name]) < 2e-3
        np.testing.assert_array_equal(LiteModel(half.file(name))(*inputs_of(sample)), sample[name])
    assert half.file("dense.tflite").stat().st_size < 0.52 * source.stat().st_size
    assert half.manifest.compression.layers == pytest.approx(wide.manifest.compression.layers, abs=1e-3)
    sparse = [[node.operation for node in read_graph(b.file("model.tflite")).nodes.values()] for b in (wide, half)]
    assert sparse[0].count("DENSIFY") == sparse[1].count("DENSIFY") == 3
    kernels = [{layer.name: layer.kernel for layer in edgekit.inspect(b.folder).layers} for b in (wide, half)]
    assert kernels[0] == kernels[1]
    with Host().start_litert(half.file("model.tflite"), 1, {"claim": "all"}) as engine:
        assert relative_error(engine.run(*inputs_of(sample)), sample["model.tflite"]) < 1e-5


def test_a_sparse_embedding_is_never_float16_which_xnnpack_would_get_wrong(tmp_path):
    net = Net()
    table = net.matrix(200, 64, 0.1)
    net.output(net.dense(net.lookup(table, [0, 1]), table, bias=False))
    source = net.save(tmp_path / "m.tflite", sparse=False)
    half = imported(source, tmp_path / "half", float16=True)
    assert stored_types(half.file("model.tflite")) == [schema.TensorType.FLOAT32]
    again = imported(half.file("dense.tflite"), tmp_path / "again")
    assert again.file("model.tflite").read_bytes() == half.file("dense.tflite").read_bytes()


def test_weights_outside_float16s_range_stay_float32(tmp_path):
    net = Net()
    x = net.vectors(1, 32)
    for scale in (1e6, 1e-9, 1):
        x = net.dense(x, net.reals(scale * net.random.normal(size=(32, 32))), bias=False)
    bundle = imported(net.output(x).save(tmp_path / "m.tflite"), tmp_path / "b", float16=True)
    assert stored_types(bundle.file("model.tflite")) == [schema.TensorType.FLOAT32] * 2 + [schema.TensorType.FLOAT16]
    assert "float16 cannot hold the weights of 2 layers" in bundle.manifest.original.notes[0]


def test_a_model_whose_answer_float16_changes_is_refused(tmp_path):
    net = Net()
    weights, x = 1 + 1e-4 * net.random.normal(size=(32, 32)), net.vectors(1, 32)
    near, exact = (net.dense(x, net.reals(values), bias=False) for values in (weights, weights.round()))
    with pytest.raises(edgekit.EdgekitError, match=r"float16: the outputs of dense\.tflite change by"):
        imported(net.output(net.binary("SUB", near, exact)).save(tmp_path / "m.tflite"), tmp_path / "b", float16=True)


@pytest.mark.parametrize("kind", ["captioner", "mixture"])
def test_bundles_with_several_signatures_shrink_and_still_deploy(request, tmp_path, kind):
    wide = request.getfixturevalue(kind)
    staged = shutil.copytree(wide.folder, tmp_path / "staged", ignore=shutil.ignore_patterns("manifest.json"))
    store_in_float16(staged, first_probabilities if kind == "captioner" else run_main_graph)
    half = publish(staged, wide.manifest, tmp_path / "b")
    assert half.file("dense.tflite").stat().st_size < 0.8 * wide.file("dense.tflite").stat().st_size
    assert half.file("model.tflite").stat().st_size < wide.file("model.tflite").stat().st_size
    report = edgekit.deploy(half.folder, device="host", profile="quick", rounds=5, output=tmp_path / "report")
    assert report.skipped == []
