"""Each activation's range, as the one whose rounding and clipping move the outputs least."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from edgekit.export.int8 import Array, Ranges
from edgekit.methods.quantization.simulation import Simulation
from edgekit.training.output_errors import errors_by_channel, random_projection

BINS, STEPS = 1024, 255
# Each end of a range is tried at so many places between its extreme and zero.
TRIED_ENDS = 64
# Anything wider holds a stand-in for infinity, such as a max-pool's padding.
WIDEST = 1e30


class Narrowed(NamedTuple):
    """`noises` has each tensor's part in the error of the outputs."""

    ranges: Ranges
    noises: dict[int, float]


def narrowed_ranges(
    simulation: Simulation, ranges: Ranges, samples: Sequence[Sequence[Array]], whole: Collection[int]
) -> Narrowed:
    """The tensors in `whole` keep theirs."""
    ends = {number: (min(low, 0), max(high, 0)) for number, (low, high) in ranges.items() if 0 < high - low < WIDEST}
    histograms = {number: torch.zeros(2, BINS, dtype=torch.float64) for number in ends}

    def add(number: int, values: Tensor, gradient: Tensor) -> None:
        low, high = ends[number]
        values, gradient = (of.movedim(1, -1).flatten() if of.dim() == 4 else of.flatten() for of in (values, gradient))
        # Zero is always exact, and goes to a bin of its own.
        bins = ((values - low) * (BINS / (high - low))).clamp_(0, BINS - 1).masked_fill_(values == 0, BINS).short()
        for histogram, weights in zip(histograms[number], (None, gradient.square()), strict=True):
            histogram.add_(bins.bincount(weights, BINS + 1)[:BINS].nan_to_num())

    def watch(number: int, value: Tensor) -> Tensor:
        if number in ends:
            value = value.view_as(value) if value.requires_grad else value.detach().requires_grad_()
            value.register_hook(partial(add, number, value.detach()))
        return value

    for batch in simulation.batches(samples):
        torch.autograd.backward(random_projection(errors_by_channel, simulation.run(batch, watch)))
    found = {number: _best(histograms[number], *ends[number], number in whole) for number in ends}
    narrowed = {number: of for number, (of, _) in found.items()}
    return Narrowed({**ranges, **narrowed}, {number: noise for number, (_, noise) in found.items()})


def _best(histogram: Tensor, low: float, high: float, is_whole: bool) -> tuple[tuple[float, float], float]:
    """Gradients are too noisy to go by alone, so half of the weight is spread evenly over the values."""
    counts, weights = histogram
    masses = (weights + counts * weights.sum() / counts.sum().clamp_min(1)) / 2
    centres = low + (torch.arange(BINS) + 0.5) * (high - low) / BINS
    shares = torch.linspace(1, 0, TRIED_ENDS + 1)[: 1 if is_whole else -1]
    lows, highs = low * shares, high * shares
    below, above = (
        gaps.clamp_min(0).double().square() @ masses for gaps in (lows[:, None] - centres, centres - highs[:, None])
    )
    errors = below[:, None] + above + ((highs - lows[:, None]) / STEPS).double().square() / 12 * masses.sum()
    row, column = divmod(int(errors.argmin()), len(highs))
    return (float(lows[row]), float(highs[column])), float(errors[row, column])
