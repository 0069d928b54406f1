"""Narrows the int8 range of a tensor whose only reader is flat beyond some point.

What enters a SiLU or a hard-swish often reaches far below zero, where all values give the same result. Steps spent
there are missing where they count.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from edgekit.bundle.graph import operation_name
from edgekit.export.int8 import Ranges

# An int8 sigmoid has steps of 1/256, so it is 0 or 1 beyond this.
_SIGMOID_REACH = 6.5
# By the ops that read a tensor, the inputs outside of which their result does not change.
_REACHES = {
    ("HARD_SWISH",): (-3, math.inf),
    ("GELU",): (-4, math.inf),
    ("LOGISTIC",): (-_SIGMOID_REACH, _SIGMOID_REACH),
    ("LOGISTIC", "MUL"): (-_SIGMOID_REACH, math.inf),
}
# Other ops may share their input's scale.
_RESCALING = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "ADD", "MUL")


def without_saturation(model: Any, ranges: Ranges) -> Ranges:
    graph, narrowed, readers = model.subgraphs[0], dict(ranges), defaultdict[int, list[Any]](list)
    for op in graph.operators or ():
        for tensor in op.inputs:
            readers[tensor].append(op)
    for op in graph.operators or ():
        reach = _reach(model, readers[tensor := int(op.outputs[0])])
        if reach and operation_name(model, op) in _RESCALING and tensor not in graph.outputs and tensor in ranges:
            narrowed[tensor] = tuple(np.clip(ranges[tensor], *reach).tolist())
    return narrowed


def _reach(model: Any, readers: list[Any]) -> tuple[float, float] | None:
    # The product must be the SiLU's, of the tensor and its own sigmoid.
    if len(readers) == 2 and readers[0].outputs[0] not in readers[1].inputs:
        return None
    return _REACHES.get(tuple(operation_name(model, op) for op in readers))
