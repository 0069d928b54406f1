"""The converter spells pixel and channel shuffles as long chains of channel-first reshapes and transposes.

A chain is recognised by where it moves each element, so its spelling does not matter.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgekit.export.editing import GraphEditor

Places = NDArray[np.int32]
_MOVES = ("RESHAPE", "TRANSPOSE")
_SAME_FOR_EACH_CHANNEL = ("RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "HARD_SWISH", "GELU")
_TO_CHANNEL_FIRST, _TO_CHANNEL_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
# A shorter chain is no slower than what would replace it.
_SHORTEST_CHAIN = 4


def simplify_shuffles(editor: GraphEditor) -> None:
    for chain in list(_chains(editor)):
        source, result = chain[0].inputs[0], chain[-1].outputs[0]
        shape = editor.shape(source)
        if (
            len(chain) < _SHORTEST_CHAIN
            or not editor.is_float(source)
            or {len(shape), len(editor.shape(result))} != {4}
        ):
            continue
        places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        moved = _follow(editor, chain, places)
        if not _replace(editor, chain, places, moved, ends_channel_first=False):
            _replace(editor, chain, places, moved.transpose(_TO_CHANNEL_LAST), ends_channel_first=True)


def _chains(editor: GraphEditor) -> Iterator[list[Any]]:
    seen: set[Any] = set()
    for first in editor.graph.operators or ():
        chain, op = [], first
        if first not in seen and editor.operation(first) in _MOVES:
            while op is not None and _is_link(editor, op):
                chain.append(op)
                op = editor.sole_reader(op.outputs[0])
        seen.update(chain)
        if chain:
            yield chain


def _is_link(editor: GraphEditor, op: Any) -> bool:
    """The converter moves arithmetic with a scalar into the middle of a chain."""
    operation = editor.operation(op)
    if operation == "RESHAPE" or operation in _SAME_FOR_EACH_CHANNEL:
        return True
    if operation not in ("TRANSPOSE", "MUL", "ADD", "SUB", "DIV") or (values := editor.values(op.inputs[1])) is None:
        return False
    return operation == "TRANSPOSE" or (values.size == 1 and values.ndim <= 4)


def _follow(editor: GraphEditor, chain: list[Any], places: Places) -> Places:
    for op in chain:
        if editor.operation(op) == "TRANSPOSE":
            places = places.transpose(editor.values(op.inputs[1]))
        places = places.reshape(editor.shape(op.outputs[0]))
    return places


def _replace(editor: GraphEditor, chain: list[Any], places: Places, moved: Places, ends_channel_first: bool) -> bool:
    """Returns whether the chain is a shuffle. `moved` is its result, channel-last."""
    source, height, new_height = chain[0].inputs[0], places.shape[1], moved.shape[1]
    block, grows = max(height, new_height) // min(height, new_height), new_height > height
    deep, flat = (places, moved) if grows else (moved, places)
    if flat.shape[:3] != (deep.shape[0], deep.shape[1] * block, deep.shape[2] * block):
        return False
    # Each pixel's channels must be reordered alike: before a depth-to-space, or after a space-to-depth.
    before, after = (places, _space_to_depth(moved, block)) if grows else (_space_to_depth(places, block), moved)
    order = np.searchsorted(before[0, 0, 0], after[0, 0, 0]).clip(max=before.shape[3] - 1)
    if not np.array_equal(before[..., order], after) or (groups := _groups(order)) is None:
        return False
    if grows:
        is_folded = _reorder_filters(editor, source, order)
    else:
        is_folded = block > 1 and not ends_channel_first and _reorder_inputs(editor, chain[-1].outputs[0], order)
    with editor.replacing(chain):
        tensor = source
        if block > 1 and not grows:
            tensor = editor.op(
                "SPACE_TO_DEPTH", [tensor], editor.tensor(deep.shape), schema.SpaceToDepthOptionsT(block)
            )
        if not is_folded:
            tensor = _shuffle_channels(editor, tensor, groups)
        if grows:
            tensor = editor.op(
                "DEPTH_TO_SPACE", [tensor], editor.tensor(flat.shape), schema.DepthToSpaceOptionsT(block)
            )
        for op in chain:
            if (operation := editor.operation(op)) not in _MOVES:
                tensor = editor.op(operation, [tensor, *op.inputs[1:]], editor.tensor(moved.shape), op.builtinOptions)
        if ends_channel_first:
            _transpose(editor, tensor, _TO_CHANNEL_FIRST)
    return True


def _space_to_depth(places: Places, block: int) -> Places:
    batch, height, width, channels = places.shape
    blocks = places.reshape(batch, height // block, block, width // block, block, channels).swapaxes(2, 3)
    return blocks.reshape(batch, height // block, width // block, -1)


def _groups(order: NDArray[np.intp]) -> int | None:
    """Of the channel shuffle that gives this order."""
    divisors = (groups for groups in range(1, len(order) + 1) if len(order) % groups == 0)
    return next((n for n in divisors if np.array_equal(np.arange(len(order)).reshape(n, -1).T.ravel(), order)), None)


def _shuffle_channels(editor: GraphEditor, tensor: int, groups: int) -> int:
    *pixels, channels = shape = editor.shape(tensor)
    grouped = editor.reshape(tensor, [*pixels, groups, channels // groups])
    return editor.reshape(_transpose(editor, grouped, (0, 1, 2, 4, 3)), shape)


def _transpose(editor: GraphEditor, tensor: int, axes: tuple[int, ...]) -> int:
    shape = editor.shape(tensor)
    return editor.op("TRANSPOSE", [tensor, editor.integers(*axes)], editor.tensor([shape[axis] for axis in axes]))


def _reorder_filters(editor: GraphEditor, tensor: int, order: NDArray[np.intp]) -> bool:
    """Has the convolution that gives the tensor write its channels in that order. Returns whether it could."""
    op = editor.private_writer(tensor)
    while editor.operation(op) in _SAME_FOR_EACH_CHANNEL:
        op = editor.private_writer(op.inputs[0])
    if not _is_plain_convolution(editor, op):
        return False
    for place, constant in list(enumerate(op.inputs))[1:]:
        if constant >= 0 and (values := editor.values(constant)) is not None:
            editor.set_constant(op, place, values[order])
    return True


def _reorder_inputs(editor: GraphEditor, tensor: int, order: NDArray[np.intp]) -> bool:
    """Has the convolution that reads the tensor take its channels as they are before that order is applied."""
    op = editor.sole_reader(tensor)
    if not _is_plain_convolution(editor, op) or (weights := editor.values(op.inputs[1])) is None:
        return False
    editor.set_constant(op, 1, weights[..., np.argsort(order)])
    return True


def _is_plain_convolution(editor: GraphEditor, op: Any) -> bool:
    return (
        editor.operation(op) == "CONV_2D"
        and all(editor.values(tensor) is not None for tensor in op.inputs[1:] if tensor >= 0)
        and editor.shape(op.inputs[1])[3] == editor.shape(op.inputs[0])[3]
    )
