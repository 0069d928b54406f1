"""A runtime adds up a mean or a sum in one float32, which over millions of values loses the fourth digit.

So a long one is done in stages, each of which sums short runs of the results of the one before.
"""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from edgekit.export.editing import GraphEditor

_LONGEST_SUM, _STAGE_LENGTH = 512 * 512, 256


def stages_of_sum(shape: list[int], given_axes: Iterable[int]) -> list[tuple[int, int, int]]:
    """For each, the shape to give its input, which is summed over the middle axis. None for a short sum."""
    axes = sorted({axis % len(shape) for axis in given_axes if shape and shape[axis] > 1})
    count = math.prod(shape[axis] for axis in axes)
    if count <= _LONGEST_SUM or count != math.prod(shape[axes[0] : axes[-1] + 1]):
        return []
    before, after = math.prod(shape[: axes[0]]), math.prod(shape[axes[-1] + 1 :])
    stages = []
    while count > 1:
        lengths = chain(range(_STAGE_LENGTH, 1, -1), range(_STAGE_LENGTH, count + 1))
        length = next(length for length in lengths if count % length == 0)
        count //= length
        stages.append((before * count, length, after))
    return stages


def split_long_sums(editor: GraphEditor) -> None:
    for op in editor.graph.operators or ():
        if editor.operation(op) in ("MEAN", "SUM") and editor.is_float(op.inputs[0]):
            _split(editor, op)


def _split(editor: GraphEditor, op: Any) -> None:
    operation, result, axes = editor.operation(op), op.inputs[0], editor.values(op.inputs[1])
    if axes is None or not (stages := stages_of_sum(editor.shape(result), axes.ravel().tolist())):
        return
    with editor.replacing([op]):
        # As images, since kernels are written for sums over a height and a width.
        for images, length, channels in stages:
            inputs = [editor.reshape(result, [images, 1, length, channels]), editor.integers(1, 2)]
            result = editor.op(operation, inputs, editor.tensor([images, 1, 1, channels]), schema.ReducerOptionsT(True))
        editor.reshape(result, editor.shape(op.outputs[0]))
