"""ONNX's ops in PyTorch. Importing each file fills the table."""

from edgekit.models.onnx.ops import (  # noqa: F401
    convolution,
    detection,
    elementwise,
    indexing,
    matrices,
    normalisation,
    pooling,
    quantisation,
    recurrent,
    reductions,
    resize,
    shapes,
)
