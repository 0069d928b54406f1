"""Float TFLite files as PyTorch models. The reader checks each against LiteRT, and these tests check batches."""

import numpy as np
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.litert import LiteModel
from edgekit.export.flatbuffer import MAIN_SIGNATURE, ModelWriter
from edgekit.models.tensors import tensors_in
from edgekit.models.tflite.reader import read_tflite

SHAPE = [1, 6, 8, 4]
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU6 = schema.ActivationFunctionType.RELU6


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def whole(*values):
    return np.array(values, np.int32)


def window(kind, padding, **more):
    return kind(padding=padding, strideH=2, strideW=2, **more)


# None stands for the image. Then come the options, and the shape of each output.
CASES = {
    "CONV_2D": (
        [None, noise(5, 3, 3, 4), noise(5)],
        window(schema.Conv2DOptionsT, SAME, fusedActivationFunction=RELU6),
        [1, 3, 4, 5],
    ),
    "DEPTHWISE_CONV_2D": (
        [None, noise(1, 3, 3, 8), noise(8)],
        window(schema.DepthwiseConv2DOptionsT, VALID, depthMultiplier=2),
        [1, 2, 3, 8],
    ),
    "TRANSPOSE_CONV": (
        [whole(1, 12, 16, 3), noise(3, 3, 3, 4), None, noise(3)],
        window(schema.TransposeConvOptionsT, SAME),
        [1, 12, 16, 3],
    ),
    "FULLY_CONNECTED": ([None, noise(7, 192), noise(7)], schema.FullyConnectedOptionsT(), [1, 7]),
    "BATCH_MATMUL": ([None, None], schema.BatchMatMulOptionsT(adjY=True), [1, 6, 8, 8]),
    "AVERAGE_POOL_2D": ([None], window(schema.Pool2DOptionsT, SAME, filterHeight=3, filterWidth=3), [1, 3, 4, 4]),
    "MAX_POOL_2D": ([None], window(schema.Pool2DOptionsT, SAME, filterHeight=3, filterWidth=2), [1, 3, 4, 4]),
    "PADV2": ([None, whole([0, 0], [1, 2], [0, 1], [3, 0]), noise(1)], None, [1, 9, 9, 7]),
    "MIRROR_PAD": ([None, whole([0, 0], [2, 1], [1, 1], [0, 0])], schema.MirrorPadOptionsT(), [1, 9, 10, 4]),
    "RESIZE_BILINEAR": ([None, whole(9, 20)], schema.ResizeBilinearOptionsT(halfPixelCenters=True), [1, 9, 20, 4]),
    "RESIZE_NEAREST_NEIGHBOR": ([None, whole(9, 20)], schema.ResizeNearestNeighborOptionsT(), [1, 9, 20, 4]),
    "DEPTH_TO_SPACE": ([None], schema.DepthToSpaceOptionsT(2), [1, 12, 16, 1]),
    "SPACE_TO_DEPTH": ([None], schema.SpaceToDepthOptionsT(2), [1, 3, 4, 16]),
    "MEAN": ([None, whole(1, 2)], schema.ReducerOptionsT(), [1, 4]),
    "SUM": ([None, whole(1)], schema.ReducerOptionsT(), [1, 8, 4]),
    "REDUCE_MAX": ([None, whole(-1)], schema.ReducerOptionsT(True), [1, 6, 8, 1]),
    "SOFTMAX": ([None], schema.SoftmaxOptionsT(2.0), SHAPE),
    "L2_NORMALIZATION": ([None], schema.L2NormOptionsT(), SHAPE),
    "PRELU": ([None, noise(4)], None, SHAPE),
    "SQUARED_DIFFERENCE": ([None, noise(8, 1)], None, SHAPE),
    "GELU": ([None], schema.GeluOptionsT(), SHAPE),
    "CONCATENATION": ([None, None], schema.ConcatenationOptionsT(-1), [1, 6, 8, 8]),
    "PACK": ([None, None], schema.PackOptionsT(2, 2), [1, 6, 2, 8, 4]),
    "RESHAPE": ([None, whole(1, 48, 4)], None, [1, 48, 4]),
    "TRANSPOSE": ([None, whole(0, 2, 3, 1)], None, [1, 8, 4, 6]),
    "SLICE": ([None, whole(0, 1, 0, 2), whole(1, 3, -1, 2)], None, [1, 3, 8, 2]),
    "STRIDED_SLICE": (
        [None, whole(0, -1, 0, 1), whole(1, 0, 0, 4), whole(1, 1, -2, 2)],
        schema.StridedSliceOptionsT(beginMask=4, endMask=4, shrinkAxisMask=2),
        [1, 4, 2],
    ),
    "SPLIT": ([np.array(3, np.int32), None], schema.SplitOptionsT(2), [1, 6, 8, 2], [1, 6, 8, 2]),
    "UNPACK": ([None], schema.UnpackOptionsT(4, 3), *[[1, 6, 8]] * 4),
    "GATHER": ([None, whole(5, 0, 5)], schema.GatherOptionsT(2), [1, 6, 3, 4]),
    "TILE": ([None, whole(1, 2, 1, 3)], None, [1, 12, 8, 12]),
}


def file_with(kind, operands, options, *shapes):
    file = ModelWriter()
    graph = file.add_graph("main")
    image, outputs = graph.input(SHAPE, "image"), [graph.tensor(shape, "block/layer;fused") for shape in shapes]
    graph.op(kind, [image if of is None else graph.constant(of) for of in operands], outputs[0], options)
    graph.graph.operators[-1].outputs = outputs
    graph.sign(MAIN_SIGNATURE, {"image": image}, {f"part{place}": of for place, of in enumerate(outputs)})
    return file.to_bytes()


@pytest.mark.parametrize("kind", CASES)
def test_an_op_gives_litert_s_results_for_a_batch(kind):
    content, images = file_with(kind, *CASES[kind]), noise(3, *SHAPE)
    module, _ = read_tflite(content, [images[0]])
    found = tensors_in(module(torch.from_numpy(images[:, 0]).permute(0, 3, 1, 2)))
    wanted = zip(*map(LiteModel(content).each_output, images), strict=True)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours.detach(), np.concatenate(theirs), atol=1e-4)
    assert not module.fixed_batch.is_looped


def test_layers_and_endpoints_keep_their_names():
    module, _ = read_tflite(file_with("CONV_2D", *CASES["CONV_2D"]), [noise(*SHAPE)])
    assert isinstance(module.block.layer, torch.nn.Conv2d)
    assert (module.input_names, module.output_names) == (("image",), ("part0",))


def test_an_unknown_op_is_named():
    with pytest.raises(ValueError, match="its op REVERSE_V2 cannot be converted"):
        read_tflite(file_with("REVERSE_V2", [None, whole(1)], None, SHAPE), [noise(*SHAPE)])
