"""How many kernels each layer keeps for a given speed-up: those go first that do least for their time."""

from collections.abc import Iterator, Mapping

from torch import Tensor

from edgekit.core.progress import say
from edgekit.methods.blocks.masks import block_means, spread
from edgekit.methods.pattern.library import TAPS
from edgekit.methods.pattern.projection import kernel_energies
from edgekit.methods.sharing import Option, cheapest, expected_errors
from edgekit.methods.times import LayerTimes

# The shares of its kernels that a layer may keep, down to a twentieth.
SHARES = [0.92**step for step in range(37)]
# As an option's count of kernels.
WHOLE = -1


def kept_shares(
    patterned: Mapping[str, int], pointwise: Mapping[str, int], kept: Mapping[str, int]
) -> dict[str, float]:
    """Of their weights, from the numbers of kernels that the layers have and keep."""
    kernels = {**patterned, **pointwise}
    return {name: count / kernels[name] * (TAPS / 9 if name in patterned else 1) for name, count in kept.items()}


def budgets_for(
    speed_up: float,
    saliencies: Mapping[str, Tensor],
    times: LayerTimes,
    shapes: Tensor,
    block: int,
    fixed: Mapping[str, float],
) -> dict[str, int]:
    """Layers that should stay dense are left out. Those in `fixed` keep that share of their weights in any case."""
    options = {name: list(_options(name, of, times, shapes.cpu(), block)) for name, of in saliencies.items()}
    others = sum(times.layer(name, fixed.get(name, 1)) for name in times.shapes if name not in options)

    def reached(chosen: Mapping[str, Option]) -> float:
        return times.dense / (others + sum(option.time for option in chosen.values()))

    chosen = cheapest(options, lambda chosen: reached(chosen) >= speed_up)
    if reached(chosen) < speed_up:
        say(f"warning: zeros can make this model only about {reached(chosen):.2f} times as fast")
    return {name: option.kept for name, option in chosen.items() if option.kept != WHOLE}


def _options(name: str, saliency: Tensor, times: LayerTimes, shapes: Tensor, block: int) -> Iterator[Option]:
    is_pointwise = saliency[0, 0].numel() == 1
    if is_pointwise:
        of_kernels = spread(block_means(saliency, block), saliency, block).flatten()
    else:
        of_kernels = kernel_energies(saliency.sqrt(), shapes)[0]
    counts = [max(1, int(share * len(of_kernels))) for share in SHARES]
    yield Option(WHOLE, times.layer(name), 0)
    for count, error in zip(counts, expected_errors(of_kernels, counts, float(saliency.sum())), strict=True):
        yield Option(count, times.layer(name, count * (1 if is_pointwise else TAPS) / saliency.numel()), error)
