"""Shares pruning out among a model's parts, so that a saving costs the least error."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

Part = TypeVar("Part")

# The price of time is bisected between these powers of two, relative to the whole error for the whole time.
LOWEST_PRICE, HIGHEST_PRICE, BISECTIONS = -60.0, 60.0, 30


class Option(NamedTuple):
    """`kept` counts the part's kernels or channels."""

    kept: int
    time: float
    error: float


def expected_errors(saliencies: Tensor, counts: Sequence[int], whole: float | None = None) -> list[float]:
    """From keeping only so many of the highest, out of the `whole`. The fewer stay, the less they can make up for."""
    kept = torch.cat([torch.zeros(1), saliencies.double().flatten().sort(descending=True).values.cumsum(0)])
    whole = max(whole or 0, float(kept[-1]))
    return [whole * (whole - part) / max(part, 1e-300) for part in kept[list(counts)].tolist()]


def cheapest(
    options: Mapping[Part, Sequence[Option]], is_enough: Callable[[Mapping[Part, Option]], bool]
) -> dict[Part, Option]:
    """One for each part, at the lowest price of time that saves enough. If none does, the quickest."""
    errors, times = (
        sum(max(getattr(one, of) for one in each) for each in options.values()) for of in ("error", "time")
    )

    def at(exponent: float) -> dict[Part, Option]:
        price = 2**exponent * (errors or 1) / (times or 1)
        return {part: min(each, key=lambda one: one.error + price * one.time) for part, each in options.items()}

    low, high = LOWEST_PRICE, HIGHEST_PRICE
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(at(middle)) else (middle, high)
    return at(high)
