"""What counts when a YOLO learns from another: the scores, and the boxes of the few cells that hold an object."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from edgekit.tasks.detection.layouts import Layout
from edgekit.training.output_errors import OutputErrors, errors_by_channel

# Overlap falls about twice as fast as a box moves, relative to its size.
BOX_WEIGHT = 2.0
# Keeps the slope of a score's square root finite.
LEAST_SCORE = 1e-3
LEAST_SIDE = 1e-3


def detector_errors(layout: Layout, output: Tensor) -> OutputErrors:
    """`output` is the teacher's for a whole input. Those for training's crops have other cells, and tell no layout."""
    return partial(_errors, layout, layout.has_offsets(output.detach().numpy()))


def _errors(layout: Layout, has_offsets: bool, outputs: Sequence[Tensor], taught: Sequence[Tensor]) -> list[Tensor]:
    """Scores are compared by their square roots, as in the Hellinger distance, since mAP ranks the low ones too."""
    rows, wanted = (side[0] if layout.has_objectness else side[0].transpose(1, 2) for side in (outputs, taught))
    if not 0 <= wanted[..., 4:].min() <= wanted[..., 4:].max() <= 1:
        return errors_by_channel(outputs, taught)
    scores = (rows[..., 4:].clamp_min(0) + LEAST_SCORE).sqrt() - (wanted[..., 4:] + LEAST_SCORE).sqrt()
    sureness, moves, sides = wanted[..., 4:].amax(2, True), rows[..., :4] - wanted[..., :4], wanted[..., 2:4]
    if layout.has_objectness:
        objectness, sureness = wanted[..., 4:5], wanted[..., 4:5] * wanted[..., 5:].amax(2, True)
        scores = torch.cat([scores[..., :1], scores[..., 1:] * objectness.sqrt()], 2)
    # With offsets, the sides are logarithms, whose errors are relative already.
    scales = torch.cat([sides.exp(), torch.ones_like(sides)] if has_offsets else [sides, sides], 2)
    boxes = BOX_WEIGHT * sureness.sqrt() * moves / scales.clamp_min(LEAST_SIDE)
    return [difference / len(rows) ** 0.5 for difference in (scores, boxes)]
