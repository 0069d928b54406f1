import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgekit.api.export import export
from edgekit.bundle.graph import read_graph
from edgekit.bundle.layer_names import layer_names
from edgekit.bundle.litert import LiteModel
from edgekit.deployment.bench.layers import layers_of_events
from edgekit.deployment.devices.host import Host
from edgekit.export.flatbuffer import ModelWriter

SHAPE = (1, 6, 6, 8)
# Two filters in eight have a block of four channels, and one weight in each block is zero.
WEIGHTS = np.zeros((8, 1, 1, 8), np.float16)
WEIGHTS[1, ..., :3] = WEIGHTS[6, ..., 5:] = 0.5


def in_blocks(graph):
    blocks = WEIGHTS.reshape(8, 2, 4)
    filters, columns = np.nonzero(blocks.any(2))
    kept = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    kept.arraySegmentsType = kept.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    kept.arraySegments = schema.Int32VectorT(filters.searchsorted(range(9)).tolist())
    kept.arrayIndices = schema.Int32VectorT(columns.tolist())
    *outer, inner = (schema.DimensionMetadataT(denseSize=side) for side in (8, 1, 1, 4))
    stored = graph.tensor(WEIGHTS.shape, None, "float16", graph.file.buffer(blocks[filters, columns].tobytes()))
    graph.graph.tensors[stored].sparsity = schema.SparsityParametersT([0, 1, 2, 3, 4], [3], [*outer, kept, inner])
    return graph.op("DENSIFY", [stored], graph.tensor(WEIGHTS.shape, "densified", "float16"))


def plainly(graph):
    return graph.constant(WEIGHTS)


def save(path, build):
    file = ModelWriter()
    graph = file.add_graph("main")
    graph.graph.outputs = [build(graph, graph.input(SHAPE, "image"))]
    path.write_bytes(file.to_bytes())
    return path


def save_float16_layer(path, store):
    def build(graph, image):
        bias = graph.op("DEQUANTIZE", [graph.constant(np.ones(8, np.float16))], graph.tensor([8], "bias"))
        weights = graph.op("DEQUANTIZE", [store(graph)], graph.tensor(WEIGHTS.shape, "weights"))
        options = schema.Conv2DOptionsT(strideW=1, strideH=1)
        return graph.op("CONV_2D", [image, weights, bias], graph.tensor(SHAPE, "layer"), options)

    return save(path, build)


@pytest.mark.parametrize("store", [plainly, in_blocks])
def test_float16_weights_count_in_the_layer_that_reads_them(tmp_path, store):
    (layer,) = read_graph(save_float16_layer(tmp_path / "m.tflite", store)).layers()
    assert (layer.name, layer.main.operation, layer.main.biases) == ("layer", "CONV_2D", 8)
    assert (layer.sparsity, layer.multiply_adds, layer.dense_multiply_adds) == (1 - 6 / 64, 6 * 36, 64 * 36)
    assert [node.unpacks for node in layer.nodes] == [node is not layer.main for node in layer.nodes]


@pytest.mark.parametrize("store", [plainly, in_blocks])
def test_export_keeps_float16_weights_and_leaves_a_sparse_file_as_it_is(tmp_path, store):
    source = save_float16_layer(tmp_path / "m.tflite", store)
    bundle = export(source, output=tmp_path / "b")
    assert bundle.manifest.compression.layers == {"layer": 1 - 6 / 64}
    assert (bundle.file("model.tflite").read_bytes() == source.read_bytes()) == (store is in_blocks)
    operations = [node.operation for node in read_graph(bundle.file("model.tflite")).nodes.values()]
    assert operations == ["DEQUANTIZE", "DENSIFY", "DEQUANTIZE", "CONV_2D"]
    image = bundle.sample()["input"]
    for name in ("model.tflite", "dense.tflite"):
        np.testing.assert_allclose(LiteModel(bundle.file(name))(image), image @ WEIGHTS[:, 0, 0].T + 1, rtol=1e-6)


def test_a_transposed_convolution_uses_each_weight_once_for_each_input_pixel(tmp_path):
    def build(graph, image):
        weights, larger = graph.floats(np.arange(3 * 2 * 2 * 8).reshape(3, 2, 2, 8) % 4), (1, 12, 12, 3)
        inputs = [graph.integers(*larger), weights, image, graph.floats(np.ones(3))]
        return graph.op("TRANSPOSE_CONV", inputs, graph.tensor(larger), schema.TransposeConvOptionsT(0, 2, 2))

    (layer,) = read_graph(save(tmp_path / "m.tflite", build)).layers()
    assert (layer.sparsity, layer.multiply_adds, layer.main.biases) == (0.25, 72 * 36, 3)


def test_tensorflows_layers_are_named_after_their_own_op_and_never_alike():
    ops = {
        "conv2d": ("CONV_2D", "a/b/re_lu/Relu6;a/b/norm/FusedBatchNormV3;a/b/head/Conv2D;a/b/conv2d/Conv2D1"),
        "dw": ("DEPTHWISE_CONV_2D", "a/b/re_lu_1/Relu6;a/b/dw/depthwise;a/b/head/Conv2D"),
        "block/merge": ("ADD", "a/b/block/merge/add"),
        "block/merge#2": ("ADD", "a/b/block/merge/add_1"),
        "mean#1": ("MEAN", ""),
        "mean#2": ("MEAN", ""),
        "Identity": ("RESHAPE", "Identity"),
    }
    assert layer_names(list(ops.values())) == list(ops)
    assert layer_names([("PAD", "layer1.0.conv1"), ("CONV_2D", "layer1.0.conv1")]) == ["layer1.0.conv1"] * 2


def test_xnnpacks_events_land_on_activations_resizes_reshapes_and_concatenations(tmp_path):
    def build(graph, image):
        wide, larger = (1, 6, 6, 16), (1, 12, 12, 16)
        swish = graph.op("HARD_SWISH", [image], graph.tensor(SHAPE, "swish"))
        joined = graph.op("CONCATENATION", [swish, image], graph.tensor(wide, "join"), schema.ConcatenationOptionsT(3))
        resized = graph.op("RESIZE_BILINEAR", [joined, graph.integers(12, 12)], graph.tensor(larger, "resize"), options)
        flat = graph.op("RESHAPE", [resized, graph.integers(1, 144, 16)], graph.tensor((1, 144, 16), "flatten"))
        return graph.op("CONCATENATION", [flat] * 2, graph.tensor((1, 288, 16), "end"), schema.ConcatenationOptionsT(1))

    options = schema.ResizeBilinearOptionsT()
    path = save(tmp_path / "m.tflite", build)
    with Host().start_litert(path, 1, None) as engine:
        events = engine.profile(1)[0]
        layers = layers_of_events(read_graph(path), engine.placement(), events)
    assert layers == ["swish", "join", "resize", "flatten", "end"]


def test_export_turns_mediapipes_transposed_convolution_into_tflites_own(tmp_path):
    def build(graph, image):
        weights, bias = graph.floats(np.random.default_rng(0).normal(size=(3, 2, 2, 8))), graph.floats([1, 2, 3])
        larger = graph.op("CUSTOM", [image, weights, bias], graph.tensor((1, 12, 12, 3), "up"))
        graph.file.model.operatorCodes[-1].customCode = "Convolution2DTransposeBias"
        graph.graph.operators[-1].customOptions = np.array([1, 2, 2], np.int32).view(np.uint8)
        return larger

    source = save(tmp_path / "m.tflite", build)
    bundle = export(source, output=tmp_path / "b")
    (before,), (after,) = (read_graph(path).layers() for path in (source, bundle.file("model.tflite")))
    assert (after.name, after.main.operation) == ("up", "TRANSPOSE_CONV")
    assert after.multiply_adds == before.multiply_adds == 96 * 36
    image = bundle.sample()["input"]
    with Host().start_litert(bundle.file("model.tflite"), 1, {}) as engine:
        np.testing.assert_allclose(engine.run(image), LiteModel(source)(image).ravel(), atol=1e-5)
