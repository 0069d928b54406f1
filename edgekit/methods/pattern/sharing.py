"""Shares pruning out among layers: the kernels that go first are those that do least for the time that they take."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgekit.core.progress import track
from edgekit.methods.blocks.masks import magnitudes
from edgekit.methods.pattern.projection import kernel_energies, projection_mask

# The share of its kernels that a layer keeps while its sensitivity is measured.
PROBED_SHARE = 0.25
# No layer keeps less than this much of the share that all keep together, since the estimate is of small changes.
LEAST_OF_SHARE = 0.25
# The delegate gains nothing from a 1x1 layer that is denser.
DENSEST_POINTWISE = 0.6


@torch.no_grad()
def measure_sensitivities(
    model: nn.Module, layers: list[str], shapes: Tensor, images: Tensor, block: int = 1
) -> dict[str, float]:
    """How far the scores move for each unit of a layer's squared weights that goes, with the other layers whole."""
    trial = copy.deepcopy(model).eval()
    wanted, sensitivities = trial(images).log_softmax(1), {}
    for name in track(layers, "measuring sensitivity"):
        weight = trial.get_parameter(f"{name}.weight")
        whole = weight.clone()
        weight.mul_(projection_mask(weight, shapes, max(1, int(PROBED_SHARE * weight.shape[:2].numel())), block))
        moved = (trial(images).log_softmax(1) - wanted).var(1).mean()
        sensitivities[name] = float(moved / (whole - weight).square().sum().clamp_min(1e-30))
        weight.copy_(whole)
    return sensitivities


@dataclass(frozen=True)
class Sharing:
    """`kernel_ms` has the time that one more kernel adds to each layer."""

    weights: Mapping[str, Tensor]
    shapes: Tensor
    sensitivities: Mapping[str, float]
    kernel_ms: Mapping[str, float]
    block: int = 1

    def budgets(self, share: float) -> dict[str, int]:
        """How many kernels each layer keeps, so that together they take this share of the time of all."""
        worths, costs, floors, spare = [], [], [], 0.0
        for name, weight in self.weights.items():
            sizes = magnitudes(weight.detach(), self.block if weight[0, 0].numel() == 1 else 1)
            energies = kernel_energies(sizes, self.shapes)[0].double().cpu().sort(descending=True).values
            floors.append(max(1, int(LEAST_OF_SHARE * share * len(energies))))
            worths.append(energies[floors[-1] :] * self.sensitivities[name] / self.kernel_ms[name])
            costs.append(torch.full_like(worths[-1], self.kernel_ms[name]))
            spare += (share * len(energies) - floors[-1]) * self.kernel_ms[name]
        order = torch.cat(worths).argsort(descending=True, stable=True)
        kept = torch.empty_like(order, dtype=torch.bool)
        kept[order] = torch.cat(costs)[order].cumsum(0) <= spare * (1 + 1e-9)
        parts = zip(self.weights.items(), floors, kept.split([len(worth) for worth in worths]), strict=True)
        return {name: _worthwhile(weight, floor + int(part.sum())) for (name, weight), floor, part in parts}


def _worthwhile(weight: Tensor, kept: int) -> int:
    return weight.numel() if weight[0, 0].numel() == 1 and kept > DENSEST_POINTWISE * weight.numel() else kept
