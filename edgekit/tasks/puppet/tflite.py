"""A Puppet-CNN as one TFLite file, which holds the generator and no kernel.

XNNPACK takes a convolution only if its kernel is a constant. So the `generate` signature gives a whole TFLite file,
which any interpreter then runs as fast as a conventional CNN.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from edgekit.bundle.graph import COMPLEXITY, GENERATE, IMAGE, SCORES
from edgekit.export.flatbuffer import MAIN_SIGNATURE, GraphWriter, ModelWriter
from edgekit.export.layers import Layers
from edgekit.export.layers_tflite import write_layers
from edgekit.export.pooling import pooling_windows
from edgekit.export.tflite import Signature, signatures_to_tflite
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.backbones import Conv
from edgekit.tasks.puppet.complexity import Judge
from edgekit.tasks.puppet.layers import kernel_factors
from edgekit.tasks.puppet.network import MODULUS, Puppet, smoothing_matrix
from edgekit.tasks.puppet.running import LEVEL, MODEL, SIZE
from edgekit.tasks.puppet.template import Template

_OPTIONS = {"ADD": schema.AddOptionsT, "SUB": schema.SubOptionsT, "MUL": schema.MulOptionsT}


class _ChannelLastJudge(nn.Module):
    def __init__(self, judge: nn.Module) -> None:
        super().__init__()
        self.judge = judge
        self.eval()

    def forward(self, image: Tensor) -> Any:
        return self.judge(to_channel_first(image))


@torch.no_grad()
def puppet_to_tflite(model: Puppet, judge: Judge, backbones: Sequence[Layers], sample: Tensor) -> bytes:
    converted = signatures_to_tflite(judge, {COMPLEXITY: Signature(_ChannelLastJudge, {IMAGE: sample}, COMPLEXITY)})
    file = ModelWriter(converted)
    # The converted graph becomes the main one, and a copy of it keeps the signature.
    judging, main = file.model.signatureDefs.pop(), GraphWriter(file, 0)
    judging.subgraphIndex = file.add_graph(COMPLEXITY, copy.deepcopy(main.graph)).number
    level = next(entry.tensorIndex for entry in judging.outputs if entry.name.decode() == LEVEL)
    first_state, step = _first_state(file, model), _euler_step(file, model)
    makers = [_kernels(file, model, network, first_state, step) for network in range(len(backbones))]
    templates = [Template(layers) for layers in backbones]

    def kernels_in(writer: GraphWriter, network: int) -> dict[str, int]:
        chosen = model.levels[network]
        kernels = writer.call(makers[network], [writer.floats([chosen.scale]), writer.floats([chosen.step])])
        return {conv.name: kernel for conv, kernel in zip(chosen.shape, kernels, strict=True)}

    def classify(writer: GraphWriter, network: int) -> int:
        return write_layers(writer, backbones[network], kernels_in(writer, network))[-1]

    def assemble(writer: GraphWriter, network: int) -> int:
        # Many delegates refuse a whole file if one output's size varies.
        return templates[network].fill(writer, kernels_in(writer, network), max(len(each.words) for each in templates))

    image = int(main.graph.inputs[0])
    main.graph.name = MAIN_SIGNATURE
    main.sign(MAIN_SIGNATURE, {IMAGE: image}, {SCORES: _by_level(main, level, [image], classify, len(backbones))})
    file.model.signatureDefs.append(judging)
    generate = file.add_graph(GENERATE)
    level = generate.input([1], LEVEL, "int32")
    sizes = generate.integers(0, *(template.words.nbytes for template in templates))
    size = generate.op("GATHER", [sizes, level], generate.tensor([1], kind="int32"), schema.GatherOptionsT())
    generated = _by_level(generate, level, [], assemble, len(backbones))
    generate.sign(GENERATE, {LEVEL: level}, {MODEL: generated, SIZE: size})
    return file.to_bytes()


def _by_level(
    writer: GraphWriter,
    level: int,
    inputs: Sequence[int],
    write: Callable[[GraphWriter, int], int],
    count: int,
    network: int = 0,
) -> int:
    """A chain of IF ops. `write` fills one level's graph, and adds the `inputs` to it."""
    this = writer.file.add_graph(f"level{network + 1}")
    this.input([1], LEVEL, "int32")
    this.graph.outputs = [write(this, network)]
    later = this
    if network + 1 < count:
        later = writer.file.add_graph(f"above level{network + 1}")
        later_level, later_inputs = later.input([1], LEVEL, "int32"), [later.input(writer.shape(i)) for i in inputs]
        later.graph.outputs = [_by_level(later, later_level, later_inputs, write, count, network + 1)]
    is_this = writer.op("LESS_EQUAL", [level, writer.integers(network + 1)], writer.tensor([1], kind="bool"))
    return writer.choose(is_this, this, later, [level, *inputs])[0]


def _first_state(file: ModelWriter, model: Puppet) -> GraphWriter:
    writer, width = file.add_graph("first state"), model.width
    # As inputs, since LiteRT works out and keeps whatever depends on constants alone.
    seeds, scale = writer.input([width, 1, 1, 1]), writer.input([1])
    products = _apply(writer, "MUL", seeds, writer.floats(model.tap_seeds))
    remainders = _apply(writer, "FLOOR_MOD", products, writer.floats([MODULUS]))
    taps = writer.reshape(_apply(writer, "SUB", remainders, writer.floats([MODULUS / 2])), [width, 9, width])
    mixing = _apply(writer, "MUL", writer.floats(smoothing_matrix()[None]), scale)
    smooth = writer.op("BATCH_MATMUL", [mixing, taps], writer.tensor([width, 9, width]), schema.BatchMatMulOptionsT())
    writer.graph.outputs = [writer.reshape(smooth, [width, 3, 3, width])]
    return writer


def _euler_step(file: ModelWriter, model: Puppet) -> GraphWriter:
    writer, generator, shape = file.add_graph("step"), model.generator, [model.width, 3, 3, model.width]
    state, step = writer.input(shape), writer.input([1])
    weights = generator.depthwise.weight.permute(1, 2, 3, 0), generator.depthwise.bias
    options = schema.DepthwiseConv2DOptionsT(schema.Padding.SAME, 1, 1, 1)
    spread = writer.op(
        "DEPTHWISE_CONV_2D", [state, *(writer.floats(w) for w in weights)], writer.tensor(shape), options
    )
    weights = generator.pointwise.weight[:, None, None], generator.pointwise.bias
    options = schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1)
    mixed = writer.op("CONV_2D", [spread, *(writer.floats(w) for w in weights)], writer.tensor(shape), options)

    centred = _apply(writer, "SUB", mixed, _reduce(writer, "MEAN", mixed, [0, 1, 2]))
    variance = _reduce(writer, "MEAN", _apply(writer, "SQUARE", centred), [0, 1, 2])
    inverse = _apply(writer, "RSQRT", _apply(writer, "ADD", variance, writer.floats([generator.norm.eps])))
    scaled = _apply(writer, "MUL", centred, _apply(writer, "MUL", inverse, writer.floats(generator.norm.weight)))
    slope = _apply(writer, "TANH", _apply(writer, "ADD", scaled, writer.floats(generator.norm.bias)))
    writer.graph.outputs = [_apply(writer, "ADD", state, _apply(writer, "MUL", slope, step))]
    return writer


def _kernels(
    file: ModelWriter, model: Puppet, network: int, first_state: GraphWriter, euler_step: GraphWriter
) -> GraphWriter:
    writer = file.add_graph(f"kernels{network + 1}")
    scale, step, writer.graph.outputs = writer.input([1]), writer.input([1]), []
    (state,) = writer.call(first_state, [writer.floats(model.filter_seeds), scale])
    for conv, factors in zip(model.shapes[network], kernel_factors(model, network), strict=True):
        (state,) = writer.call(euler_step, [state, step])
        folded = _apply(writer, "MUL", _pooled(writer, state, conv), writer.floats(factors[:, None, None, None]))
        writer.graph.outputs.append(folded)
    return writer


def _pooled(writer: GraphWriter, state: int, conv: Conv) -> int:
    for axis, size in enumerate((conv.filters, conv.side, conv.side, conv.channels)):
        shape = writer.shape(state)
        before, after = shape[:axis], shape[axis + 1 :]
        if shape[axis] % size:
            places, shares = pooling_windows(shape[axis], size, len(after))
            gathered = writer.tensor([*before, *places.shape, *after])
            writer.op("GATHER", [state, writer.constant(places)], gathered, schema.GatherOptionsT(axis))
            state = _reduce(writer, "SUM", _apply(writer, "MUL", gathered, writer.constant(shares)), [axis + 1])
        elif shape[axis] > size:
            grouped = writer.reshape(state, [*before, size, shape[axis] // size, *after])
            state = _reduce(writer, "MEAN", grouped, [axis + 1])
    return state


def _apply(writer: GraphWriter, code: str, *operands: int) -> int:
    """An element-wise op."""
    result = writer.tensor(np.broadcast_shapes(*map(writer.shape, operands)))
    return writer.op(code, operands, result, _OPTIONS[code]() if code in _OPTIONS else None)


def _reduce(writer: GraphWriter, code: str, tensor: int, axes: Sequence[int]) -> int:
    kept = [side for axis, side in enumerate(writer.shape(tensor)) if axis not in axes]
    return writer.op(code, [tensor, writer.integers(*axes)], writer.tensor(kept), schema.ReducerOptionsT())
