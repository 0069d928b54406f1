"""TFLite files of the kinds that users bring."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.folder import publish
from edgekit.export.foreign import Conversion, write_tflite_files
from tests.support.graphs import Net


def typed(net, tensor, kind):
    """Gives it a plain type."""
    net.graph.tensors[tensor].type, net.graph.tensors[tensor].quantization = getattr(schema.TensorType, kind), None
    return tensor


def arg_max(net, scores):
    axis, options = net.constant(np.array(-1, np.int32)), schema.ArgMaxOptionsT(schema.TensorType.INT64)
    return typed(net, net.op("ARG_MAX", [scores, axis], net.shape(scores)[:-1], options), "INT64")


def uint8_segmenter():
    net = Net(int8=True)
    pixels = net.scaled(net.input(24, 24, 3), 1 / 255, 0)
    net.graph.tensors[pixels].type = schema.TensorType.UINT8
    x = net.scaled(net.unary("QUANTIZE", pixels), 1 / 255, -128)
    x = net.scaled(net.conv(x, 32, name="stem", shapes=None, kept=1), 0.03, 0)
    x = net.scaled(net.conv(x, 32, name="pruned"), 0.03, 0)
    return net.output(arg_max(net, net.scaled(net.shortcut(x, 5, name="scores"), 0.05, 0)))


def classifier(side=12):
    net = Net()
    x = net.conv(net.conv(net.input(side, side, 3), 32, name="stem", shapes=None, kept=1), 64, name="pruned")
    return net.output(net.dense(net.mean(x), net.matrix(10, 64, 1)))


def imported(source, folder, **conversion):
    """As `export` does, without a process of its own."""
    staged = folder.with_suffix(".staged")
    staged.mkdir()
    return publish(staged, write_tflite_files(staged, source, Conversion(source.name, **conversion)), folder)
