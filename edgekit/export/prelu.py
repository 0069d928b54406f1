"""The converter spells PReLU as relu(x) - slope * relu(-x), in four passes over the tensor. TFLite has one op."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.export.editing import GraphEditor, fused_activation


def join_prelus(editor: GraphEditor) -> None:
    for op in editor.graph.operators or ():
        if editor.operation(op) == "SUB" and not fused_activation(op) and editor.is_float(op.outputs[0]):
            _join(editor, op)


def _join(editor: GraphEditor, difference: Any) -> None:
    positive, scaled = map(editor.private_writer, difference.inputs)
    if (editor.operation(positive), editor.operation(scaled)) != ("RELU", "MUL") or fused_activation(scaled):
        return
    source, negative = positive.inputs[0], editor.private_writer(scaled.inputs[0])
    if editor.operation(negative) != "MUL" or fused_activation(negative) != schema.ActivationFunctionType.RELU:
        return
    sign, slopes, shape = editor.values(negative.inputs[1]), editor.values(scaled.inputs[1]), editor.shape(source)
    if negative.inputs[0] != source or sign is None or slopes is None or (sign != -1).any():
        return
    if not shape or shape != editor.shape(difference.outputs[0]) or any(side > 1 for side in slopes.shape[:-1]):
        return
    with editor.replacing([positive, negative, scaled, difference]):
        each_channel = editor.floats(np.broadcast_to(slopes.ravel(), shape[-1:]))
        editor.op("PRELU", [source, each_channel], editor.tensor(shape))
