"""Products of matrices."""

import torch
from torch import Tensor

from edgekit.models.onnx.ops.table import op


@op("MatMul")
def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@op("Gemm", weights=[1, 2])
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,  # noqa: N803
    transB: int,  # noqa: N803
) -> Tensor:
    product = (a.mT if transA else a) @ (b.mT if transB else b)
    result = product if alpha == 1 else product * alpha
    if c is not None and beta:
        result = result + (c if beta == 1 else c * beta)
    return result.to(product.dtype)


@op("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    return torch.einsum(equation, *operands)
