"""Very deep synthetic networks, which show how loading grows with the number of ops."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.export.flatbuffer import ModelWriter
from edgekit.export.sparse import encode_sparse_weights

SHAPE = (1, 28, 28, 64)
KEPT = 0.2
# DENSIFY, a sparse 1x1 layer, hard-swish, a depthwise layer and the residual ADD.
OPS_IN_BLOCK = 5


def chain(ops: int) -> bytes:
    """A TFLite file with that many ops. Every block has weights of its own."""
    random, file, channels, blocks = np.random.default_rng(0), ModelWriter(), SHAPE[3], ops // OPS_IN_BLOCK
    graph = file.add_graph("main")
    tensor = graph.input(SHAPE, "input")
    for block in range(blocks):
        pointwise = random.normal(0, (KEPT * channels) ** -0.5, (channels, 1, 1, channels))
        pointwise = np.where(random.random(pointwise.shape) < KEPT, pointwise, 0)
        # Small steps keep the sum finite at any depth.
        depthwise = random.normal(0, 1 / blocks, (1, 3, 3, channels))
        bias = graph.floats(random.normal(0, 1 / blocks, channels))
        mixed, activated, filtered, total = (
            graph.tensor(SHAPE, f"block{block}.{name}") for name in ("pointwise", "act", "depthwise", "add")
        )
        graph.op("CONV_2D", [tensor, graph.floats(pointwise), bias], mixed, schema.Conv2DOptionsT(strideW=1, strideH=1))
        graph.op("HARD_SWISH", [mixed], activated)
        options = schema.DepthwiseConv2DOptionsT(strideW=1, strideH=1, depthMultiplier=1)
        graph.op("DEPTHWISE_CONV_2D", [activated, graph.floats(depthwise), bias], filtered, options)
        tensor = graph.op("ADD", [tensor, filtered], total, schema.AddOptionsT())
    graph.graph.outputs = [tensor]
    encode_sparse_weights(file.model)
    return file.to_bytes()
