"""MediaPipe's custom transposed convolution, from before TFLite's own took a bias."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.graph import MEDIAPIPE_TRANSPOSE_CONV
from edgekit.export.editing import GraphEditor

# Its options are a C struct, which numbers the paddings differently from the schema.
_PADDINGS = {1: schema.Padding.SAME, 2: schema.Padding.VALID}


def replace_custom_convolutions(model: Any) -> bool:
    """Only XNNPACK knows that op, so LiteRT cannot prepare it for another delegate. Returns whether it had any."""
    editor, codes = GraphEditor(model), model.operatorCodes or ()
    custom = {number for number, code in enumerate(codes) if code.customCode == MEDIAPIPE_TRANSPOSE_CONV.encode()}
    found = [op for op in editor.graph.operators or () if op.opcodeIndex in custom]
    for op in found:
        padding, across, down = np.frombuffer(bytes(op.customOptions), np.int32)[:3].tolist()
        (image, weights, bias), shape = op.inputs, editor.shape(op.outputs[0])
        with editor.replacing([op]):
            options = schema.TransposeConvOptionsT(_PADDINGS[padding], across, down)
            editor.op("TRANSPOSE_CONV", [editor.integers(*shape), weights, image, bias], editor.tensor(shape), options)
    return bool(found)
