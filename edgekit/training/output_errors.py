"""How much each difference from a teacher's outputs counts."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgekit.models.tensors import tensors_in

# From a model's float outputs and its teacher's to weighted differences, whose squares add up to the error.
OutputErrors = Callable[[Sequence[Tensor], Sequence[Tensor]], list[Tensor]]

# A class that a batch does not show has next to no spread, and must not outweigh the rest.
LEAST_SPREAD_QUANTILE = 0.9
# A detector's scores follow its boxes. A batch that shows nothing has next to no spread in any of them.
BOX_CHANNELS, LEAST_SCORE_SPREAD = 4, 1e-4


def float_outputs(outputs: object) -> list[Tensor]:
    return [output.float() for output in tensors_in(outputs) if output.is_floating_point()]


def are_alike(found: Sequence[Tensor], wanted: Sequence[Tensor]) -> bool:
    return bool(found) and [tensor.shape for tensor in found] == [tensor.shape for tensor in wanted]


def total_error(errors: OutputErrors, outputs: object, taught: object) -> Tensor:
    """A model in training mode may give other outputs, and then there is nothing to compare."""
    found, wanted = float_outputs(outputs), float_outputs(taught)
    if not are_alike(found, wanted):
        return torch.zeros(())
    return torch.stack([difference.square().sum() for difference in errors(found, wanted)]).sum()


def random_projection(errors: OutputErrors, outputs: object) -> Tensor:
    """The square of its gradient is on average how fast the error grows with a small change."""
    found = float_outputs(outputs)
    differences = errors(found, [output.detach() for output in found])
    return torch.stack([(difference * torch.randn_like(difference)).sum() for difference in differences]).sum()


def errors_by_channel(outputs: Sequence[Tensor], taught: Sequence[Tensor]) -> list[Tensor]:
    """Relative to each channel's own spread, since one output may hold both pixels and probabilities."""
    differences = []
    for pair in zip(outputs, taught, strict=True):
        # A mask may have put infinities in both.
        output, target = (torch.where(pair[1].isfinite(), of, 0) for of in pair)
        differences.append((output - target) * (_spreads(target) * target.numel() * len(taught)).rsqrt())
    return differences


def _spreads(target: Tensor) -> Tensor:
    if target.dim() < 3 or target.numel() in (0, max(target.shape)):
        return target.square().mean().nan_to_num().clamp_min(1e-6)
    # A detector has more cells than channels, and an image more rows.
    axis = 1 if target.shape[1] <= target.shape[-1] else target.dim() - 1
    spreads = target.var([other for other in range(target.dim()) if other != axis], correction=0, keepdim=True)
    least = spreads.quantile(LEAST_SPREAD_QUANTILE).clamp_min(1e-12)
    if target.dim() == 3 and spreads.numel() > BOX_CHANNELS:
        # With few classes, that quantile is a box's spread, against which no error of a score would count.
        lowest, highest = target.transpose(0, axis).flatten(1).aminmax(dim=1)
        is_score = ((lowest >= 0) & (highest <= 1)).view_as(spreads)
        is_score.view(-1)[:BOX_CHANNELS] = False
        of_scores = (spreads * is_score).max().clamp_min(LEAST_SCORE_SPREAD)
        least = torch.where(is_score, least.minimum(of_scores), least)
    return spreads.clamp_min(least)
