"""A Puppet-CNN as one ONNX graph, with a branch for each level that generates its kernels and runs its backbone."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor

from edgekit.bundle.graph import COMPLEXITY
from edgekit.export.layers import Layers
from edgekit.export.layers_onnx import NodeWriter, float_value, write_layers
from edgekit.export.onnx import INPUT, OUTPUT, stage_to_onnx
from edgekit.export.pooling import pooling_windows
from edgekit.tasks.puppet.backbones import Conv
from edgekit.tasks.puppet.complexity import Judge
from edgekit.tasks.puppet.layers import kernel_factors, narrowest
from edgekit.tasks.puppet.network import MODULUS, Puppet, smoothing_matrix
from edgekit.tasks.puppet.running import LEVEL


@torch.no_grad()
def puppet_to_onnx(model: Puppet, judge: Judge, backbones: Sequence[Layers], image: Tensor) -> onnx.ModelProto:
    exported, writer = stage_to_onnx(judge, {INPUT: image}, COMPLEXITY), NodeWriter()
    scores = backbones[0].items[-1].shape

    def as_branch(result: str) -> onnx.GraphProto:
        return helper.make_graph(writer.take_nodes(), result, [], [float_value(result, scores)])

    # From the last level back, each time around what was written before.
    result = _classify(writer, model, backbones, len(backbones) - 1)
    for network in reversed(range(len(backbones) - 1)):
        later, this = as_branch(result), as_branch(_classify(writer, model, backbones, network))
        is_this = writer.node("LessOrEqual", LEVEL, writer.constant(np.array([network + 1], np.int32)))
        result = writer.node("If", is_this, then_branch=this, else_branch=later)
    writer.nodes[-1].output[0] = OUTPUT
    exported.graph.node.extend(writer.nodes)
    exported.graph.initializer.extend(writer.constants.values())
    exported.graph.output.insert(0, float_value(OUTPUT, scores))
    return exported


def _classify(writer: NodeWriter, model: Puppet, backbones: Sequence[Layers], network: int) -> str:
    level = model.levels[network]
    state = _first_state(writer, model, model.first_factor(level))
    kernels = [_weights(writer, kernel) for kernel in model.stored_kernels()]
    for conv in model.generated(level):
        state = writer.node("Add", state, writer.node("Mul", _slope(writer, model, state), writer.floats(level.step)))
        kernels.append(_pooled(writer, state, model.width, conv))
    folded = {
        conv.name: writer.node("Mul", kernel, writer.floats(factors[:, None, None, None]))
        for conv, kernel, factors in zip(level.shape, kernels, kernel_factors(model, network), strict=True)
    }
    return write_layers(writer, backbones[network], folded)


def _weights(writer: NodeWriter, values: Tensor) -> str:
    return writer.node("Cast", writer.constant(narrowest(values)), to=onnx.TensorProto.FLOAT)


def _first_state(writer: NodeWriter, model: Puppet, scale: float) -> str:
    shape = writer.integers(model.width, model.width, 3, 3)
    if model.rank:
        mixes = writer.node("Mul", _weights(writer, model.filter_factors), writer.floats(scale))
        taps = model.tap_factors.view(9, model.width, -1).permute(2, 1, 0).flatten(1)
        return writer.node("Reshape", writer.node("MatMul", mixes, _weights(writer, taps)), shape)
    seeds = model.filter_seeds.flatten(2), model.tap_seeds.flatten(1, 2).transpose(1, 2)
    products = writer.node("Mul", *(writer.floats(values) for values in seeds))
    remainders = writer.node("Mod", products, writer.floats(MODULUS), fmod=1)
    centred = writer.node("Sub", remainders, writer.floats(MODULUS / 2))
    smooth = writer.node("MatMul", centred, writer.floats(smoothing_matrix().T * scale))
    return writer.node("Reshape", smooth, shape)


def _slope(writer: NodeWriter, model: Puppet, state: str) -> str:
    depthwise, pointwise, norm = model.generator.depthwise, model.generator.pointwise, model.generator.norm
    weights = writer.floats(depthwise.weight), writer.floats(depthwise.bias)
    spread = writer.node("Conv", state, *weights, group=model.width, pads=[1] * 4)
    weights = _weights(writer, pointwise.weight[..., None, None]), writer.floats(pointwise.bias)
    mixed, axes = writer.node("Conv", spread, *weights), writer.integers(0, 2, 3)
    centred = writer.node("Sub", mixed, writer.node("ReduceMean", mixed, axes))
    variance = writer.node("ReduceMean", writer.node("Mul", centred, centred), axes)
    deviation = writer.node("Sqrt", writer.node("Add", variance, writer.floats(norm.eps)))
    scaled = writer.node("Mul", centred, writer.node("Div", writer.floats(norm.weight[:, None, None]), deviation))
    return writer.node("Tanh", writer.node("Add", scaled, writer.floats(norm.bias[:, None, None])))


def _pooled(writer: NodeWriter, state: str, width: int, conv: Conv) -> str:
    shape = [width, width, 3, 3]
    for axis, size in enumerate((conv.filters, conv.channels, conv.side, conv.side)):
        if shape[axis] % size:
            places, shares = pooling_windows(shape[axis], size, len(shape) - axis - 1)
            gathered = writer.node("Gather", state, writer.constant(places), axis=axis)
            weighted = writer.node("Mul", gathered, writer.constant(shares))
            state = writer.node("ReduceSum", weighted, writer.integers(axis + 1), keepdims=0)
        elif shape[axis] > size:
            grouped = writer.node("Reshape", state, writer.integers(*shape[:axis], size, -1, *shape[axis + 1 :]))
            state = writer.node("ReduceMean", grouped, writer.integers(axis + 1), keepdims=0)
        shape[axis] = size
    return state
