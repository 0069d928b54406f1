"""Ops on boxes and sampling grids."""

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.shapes import padded
from edgekit.models.onnx.ops.table import Array, op
from edgekit.models.onnx.ops.windows import window


@op("NonMaxSuppression", is_data_dependent=True)
def suppress(
    boxes: Tensor,
    scores: Tensor,
    most_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    from torchvision.ops import nms  # noqa: PLC0415  (seconds to import)

    most, overlap = (0 if given is None else given.item() for given in (most_per_class, iou_threshold))
    first, second = boxes.detach().chunk(2, -1)
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    corners = torch.cat([first.minimum(second), first.maximum(second)], -1)
    rows = [corners.new_zeros(0, 3, dtype=torch.int64)]
    for image, classes in enumerate(scores.detach()):
        for label, of in enumerate(classes):
            places = (of > (-torch.inf if score_threshold is None else score_threshold.item())).nonzero()[:, 0]
            kept = places[nms(corners[image, places], of[places], overlap)[:most]]
            rows.append(torch.stack([torch.full_like(kept, image), torch.full_like(kept, label), kept], 1))
    return torch.cat(rows)


@op("RoiAlign")
def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Tensor:
    from torchvision.ops import roi_align as align  # noqa: PLC0415  (seconds to import)

    regions, is_aligned = (
        torch.cat([images[:, None].to(x.dtype), boxes], 1),
        coordinate_transformation_mode == "half_pixel",
    )
    pooled: Tensor = align(x, regions, (output_height, output_width), spatial_scale, sampling_ratio, is_aligned)
    return pooled


@op("GridSample")
def grid_sample(x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str) -> Tensor:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    return functional.grid_sample(x, grid, mode, padding_mode, bool(align_corners))


@op("DeformConv", weights=[1, 3])
def deformable_convolution(
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Tensor:
    from torchvision.ops import deform_conv2d  # noqa: PLC0415  (seconds to import)

    of = window(weight.shape[2:], strides, dilations, pads)
    result: Tensor = deform_conv2d(padded(x, of.margins), offset, weight, bias, of.strides, 0, of.dilations, mask)
    return result
