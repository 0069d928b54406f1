"""The TFLite graphs that generate a Puppet-CNN's kernels, a few filters at a time.

Only the generator's batch norm connects the state's filters. Its statistics depend on no image, so they are stored,
and each piece of the state then takes all of its Euler steps alone.
"""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor

from edgekit.export.flatbuffer import GraphWriter, ModelWriter
from edgekit.export.pooling import pooling_windows
from edgekit.tasks.puppet.backbones import Conv
from edgekit.tasks.puppet.layers import kernel_factors, narrowest
from edgekit.tasks.puppet.network import MODULUS, Puppet, smoothing_matrix

# Layers have eighths of the width, so no pooling window crosses the edge of such a piece.
PIECE_FILTERS = 8
_OPTIONS = {"ADD": schema.AddOptionsT, "SUB": schema.SubOptionsT, "MUL": schema.MulOptionsT}


class KernelGraphs:
    """A level's graph takes a piece's number, and gives that share of the filters of each of the level's kernels."""

    def __init__(self, file: ModelWriter, model: Puppet) -> None:
        self._file, self._model = file, model
        self.pieces, self._shape = model.width // PIECE_FILTERS, [PIECE_FILTERS, 3, 3, model.width]
        first_state, step = self._first_state(), self._euler_step()
        self._of_level = [self._piece(network, first_state, step) for network in range(len(model.levels))]
        self._whole = [self._joined(network) for network in range(len(model.levels))]

    def piece_in(self, writer: GraphWriter, network: int, piece: int) -> list[int]:
        return writer.call(self._of_level[network], [piece])

    def kernels_in(self, writer: GraphWriter, network: int) -> dict[str, int]:
        names = (conv.name for conv in self._model.shapes[network])
        return dict(zip(names, writer.call(self._whole[network], []), strict=True))

    def _share(self, writer: GraphWriter, whole: int, piece: int) -> int:
        """Of a tensor whose first axis is the pieces."""
        shape = writer.shape(whole)[1:]
        return writer.reshape(writer.gather(whole, piece), shape)

    def _by_piece(self, writer: GraphWriter, values: Tensor, piece: int) -> int:
        return self._share(writer, _weights(writer, values.unflatten(0, (self.pieces, -1))), piece)

    def _first_state(self) -> GraphWriter:
        writer, model = self._file.add_graph("first state"), self._model
        piece, scale = writer.input([1], kind="int32"), writer.input([1])
        if model.rank:
            mixes = _apply(writer, "MUL", self._by_piece(writer, model.filter_factors, piece), scale)
            operands = [mixes, _weights(writer, model.tap_factors), -1]
            result = writer.tensor([PIECE_FILTERS, 9 * model.width])
            writer.op("FULLY_CONNECTED", operands, result, schema.FullyConnectedOptionsT())
        else:
            seeds = self._by_piece(writer, model.filter_seeds, piece)
            products = _apply(writer, "MUL", seeds, writer.floats(model.tap_seeds))
            # The first quotient may be off by one. No product is a multiple of the prime, so the second is right.
            remainders = _reduced(writer, _reduced(writer, products))
            by_tap = [PIECE_FILTERS, 9, model.width]
            taps = writer.reshape(_apply(writer, "SUB", remainders, writer.floats([MODULUS / 2])), by_tap)
            mixing = _apply(writer, "MUL", writer.floats(smoothing_matrix()[None]), scale)
            result = writer.op("BATCH_MATMUL", [mixing, taps], writer.tensor(by_tap), schema.BatchMatMulOptionsT())
        writer.graph.outputs = [writer.reshape(result, self._shape)]
        return writer

    def _euler_step(self) -> GraphWriter:
        writer, generator, shape = self._file.add_graph("step"), self._model.generator, self._shape
        state, gains, shifts, step = map(writer.input, (shape, shape[-1:], shape[-1:], [1]))
        weights = generator.depthwise.weight.permute(1, 2, 3, 0), generator.depthwise.bias
        options = schema.DepthwiseConv2DOptionsT(schema.Padding.SAME, 1, 1, 1)
        spread = writer.op("DEPTHWISE_CONV_2D", [state, *map(writer.floats, weights)], writer.tensor(shape), options)
        operands = [
            spread,
            _weights(writer, generator.pointwise.weight[:, None, None]),
            writer.floats(generator.pointwise.bias),
        ]
        mixed = writer.op("CONV_2D", operands, writer.tensor(shape), schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1))
        slope = _apply(writer, "TANH", _apply(writer, "ADD", _apply(writer, "MUL", mixed, gains), shifts))
        writer.graph.outputs = [_apply(writer, "ADD", state, _apply(writer, "MUL", slope, step))]
        return writer

    def _piece(self, network: int, first_state: GraphWriter, euler_step: GraphWriter) -> GraphWriter:
        writer, model = self._file.add_graph(f"piece{network + 1}"), self._model
        level, piece = model.levels[network], writer.input([1], kind="int32")
        kernels = [self._by_piece(writer, kernel.permute(0, 2, 3, 1), piece) for kernel in model.stored_kernels()]
        (state,) = writer.call(first_state, [piece, writer.floats([model.first_factor(level)])])
        for conv, affine in zip(model.generated(level), model.normalisations(level), strict=True):
            (state,) = writer.call(euler_step, [state, *map(writer.floats, (*affine, [level.step]))])
            kernels.append(_pooled(writer, state, conv, self.pieces))
        writer.graph.outputs = [
            _apply(
                writer,
                "MUL",
                kernel,
                self._share(writer, writer.floats(factors.reshape(self.pieces, -1, 1, 1, 1)), piece),
            )
            for kernel, factors in zip(kernels, kernel_factors(model, network), strict=True)
        ]
        return writer

    def _joined(self, network: int) -> GraphWriter:
        writer = self._file.add_graph(f"kernels{network + 1}")
        pieces = (self.piece_in(writer, network, writer.integers(number)) for number in range(self.pieces))
        writer.graph.outputs = [writer.concatenate(parts) for parts in zip(*pieces, strict=True)]
        return writer


def _weights(writer: GraphWriter, values: Tensor) -> int:
    stored = narrowest(values)
    if stored.dtype == np.float32:
        return writer.constant(stored)
    return writer.op("DEQUANTIZE", [writer.constant(stored)], writer.tensor(stored.shape))


def _reduced(writer: GraphWriter, numbers: int) -> int:
    """FLOOR_MOD would take longer than an Euler step."""
    quotients = _apply(writer, "FLOOR", _apply(writer, "MUL", numbers, writer.floats([1 / MODULUS])))
    return _apply(writer, "SUB", numbers, _apply(writer, "MUL", quotients, writer.floats([MODULUS])))


def _pooled(writer: GraphWriter, state: int, conv: Conv, pieces: int) -> int:
    for axis, size in enumerate((conv.filters // pieces, conv.side, conv.side, conv.channels)):
        shape = writer.shape(state)
        before, after = shape[:axis], shape[axis + 1 :]
        if shape[axis] % size:
            places, shares = pooling_windows(shape[axis], size, len(after))
            gathered = writer.gather(state, writer.constant(places), axis)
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
