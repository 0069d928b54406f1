"""A Puppet-CNN as one TFLite file, which holds the generator and no kernel.

XNNPACK takes a convolution only if its kernel is a constant. So the `generate` signature gives a whole TFLite file,
which any interpreter then runs as fast as a conventional CNN. `generate_piece` gives the same file in little memory.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from edgekit.bundle.graph import COMPLEXITY, GENERATE, GENERATE_PIECE, IMAGE, SCORES
from edgekit.export.flatbuffer import MAIN_SIGNATURE, GraphWriter, ModelWriter
from edgekit.export.layers import Layers
from edgekit.export.layers_tflite import write_layers
from edgekit.export.tflite import Signature, signatures_to_tflite
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.complexity import Judge
from edgekit.tasks.puppet.kernels_tflite import KernelGraphs
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.running import DATA, LEVEL, MODEL, PIECE, PIECES, SIZE, SPANS
from edgekit.tasks.puppet.template import Template, in_a_row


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
    graphs, templates = KernelGraphs(file, model), [Template(layers) for layers in backbones]

    def classify(writer: GraphWriter, network: int) -> int:
        return write_layers(writer, backbones[network], graphs.kernels_in(writer, network))[-1]

    image = int(main.graph.inputs[0])
    main.graph.name = MAIN_SIGNATURE
    main.sign(MAIN_SIGNATURE, {IMAGE: image}, {SCORES: _by_level(main, level, [image], classify, len(backbones))})
    file.model.signatureDefs.append(judging)
    _write_generate(file.add_graph(GENERATE), graphs, templates)
    _write_generate_piece(file.add_graph(GENERATE_PIECE), graphs, templates)
    return file.to_bytes()


def _file_size(writer: GraphWriter, templates: Sequence[Template], level: int) -> int:
    return writer.gather(writer.integers(0, *(template.words.nbytes for template in templates)), level)


def _write_generate(top: GraphWriter, graphs: KernelGraphs, templates: Sequence[Template]) -> None:
    level, length = top.input([1], LEVEL, "int32"), max(len(template.words) for template in templates)

    def assemble(writer: GraphWriter, network: int) -> int:
        return templates[network].fill(writer, graphs.kernels_in(writer, network), length)

    size = _file_size(top, templates, level)
    top.sign(GENERATE, {LEVEL: level}, {MODEL: _by_level(top, level, [], assemble, len(templates)), SIZE: size})


def _write_generate_piece(top: GraphWriter, graphs: KernelGraphs, templates: Sequence[Template]) -> None:
    """The last piece is all of the file but its kernels."""
    level, piece = top.input([1], LEVEL, "int32"), top.input([1], PIECE, "int32")
    spans = [template.spans(graphs.pieces) for template in templates]
    table = np.zeros((len(spans), graphs.pieces + 1, max(len(parts) for of in spans for parts in of), 2), np.int32)
    for network, number in np.ndindex(table.shape[:2]):
        table[network, number, : len(spans[network][number])] = spans[network][number]
    length = int(table[..., 1].sum(2).max())

    def make(writer: GraphWriter, network: int) -> int:
        kernels, rest = (writer.file.add_graph(f"{name}{network + 1}") for name in ("kernel parts", "other parts"))
        number, given, _ = (graph.input([1], PIECE, "int32") for graph in (writer, kernels, rest))
        kernels.graph.outputs = [in_a_row(kernels, graphs.piece_in(kernels, network, given), length)]
        rest.graph.outputs = [in_a_row(rest, templates[network].rest_in(rest), length)]
        is_kernels = writer.op("LESS", [number, writer.integers(graphs.pieces)], writer.tensor([1], kind="bool"))
        return writer.choose(is_kernels, kernels, rest, [number])[0]

    network = top.op("SUB", [level, top.integers(1)], top.tensor([1], kind="int32"), schema.SubOptionsT())
    outputs = {
        SPANS: top.gather(top.gather(top.constant(table * np.float32().itemsize), network), piece, 1),
        SIZE: _file_size(top, templates, level),
        PIECES: top.gather(top.integers(*[graphs.pieces + 1] * len(templates)), network),
        DATA: _by_level(top, level, [piece], make, len(templates)),
    }
    top.sign(GENERATE_PIECE, {LEVEL: level, PIECE: piece}, outputs)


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
        later_level, later_inputs = later.input([1], LEVEL, "int32"), [later.input_like(writer, i) for i in inputs]
        later.graph.outputs = [_by_level(later, later_level, later_inputs, write, count, network + 1)]
    is_this = writer.op("LESS_EQUAL", [level, writer.integers(network + 1)], writer.tensor([1], kind="bool"))
    return writer.choose(is_this, this, later, [level, *inputs])[0]
