"""Which channels go: those that do least for their time, down to widths that fill the kernels' vectors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgekit.core.progress import say
from edgekit.methods.channel.groups import Group
from edgekit.methods.sharing import Option, cheapest, expected_errors
from edgekit.methods.times import LayerTimes

# XNNPACK's kernels compute 8 or 16 filters at a time.
NARROW_STEP, WIDE_STEP, WIDE_FROM = 8, 16, 64
LEAST_KEPT = 0.25


def choose_removal(
    groups: Sequence[Group], saliencies: Mapping[str, Tensor], times: LayerTimes, share: float
) -> dict[str, list[int]]:
    """That takes this share of the multiply-adds. `saliencies` has those of each reader's input channels."""
    scores = {group.name: _scores(group, saliencies) for group in groups}
    options = {group.name: _options(group, scores[group.name], times) for group in groups}

    def removed(chosen: Mapping[str, Option]) -> float:
        return 1 - _work(groups, {name: of.kept for name, of in chosen.items()}, times) / _work((), {}, times)

    chosen = cheapest(options, lambda chosen: removed(chosen) >= share)
    if removed(chosen) < share:
        say(f"warning: removing channels can take only {removed(chosen):.0%} of this model's multiply-adds")
    orders = {name: of.argsort(descending=True, stable=True) for name, of in scores.items()}
    return {name: order[chosen[name].kept :].tolist() for name, order in orders.items()}


def narrower_widths(width: int) -> list[int]:
    steps = [*range(NARROW_STEP, WIDE_FROM, NARROW_STEP), *range(WIDE_FROM, width, WIDE_STEP)]
    return [each for each in steps if LEAST_KEPT * width <= each < width]


def _scores(group: Group, saliencies: Mapping[str, Tensor]) -> Tensor:
    scores = torch.zeros(group.width)
    for reader in group.readers:
        scores.index_add_(0, reader.channels, saliencies[reader.name][reader.places])
    return scores


def _options(group: Group, scores: Tensor, times: LayerTimes) -> list[Option]:
    time = sum(times.stock(name) * share for (name, _), share in _shares_of_sides(group, times).items())
    widths = [group.width, *reversed(narrower_widths(group.width))]
    errors = expected_errors(scores, widths)
    return [Option(width, time * width / group.width, error) for width, error in zip(widths, errors, strict=True)]


def _shares_of_sides(group: Group, times: LayerTimes) -> dict[tuple[str, bool], float]:
    """How much of each layer's inputs, or of its outputs, the group is."""
    shapes = {member.name: times.shapes[member.name][0] for member in group.members if member.name in times.shapes}
    return {
        (name, is_reader): len(places) / (shapes[name].channels if is_reader else shapes[name].filters)
        for name, _, is_reader, places, _ in group.members
        if name in shapes
    }


def _work(groups: Sequence[Group], widths: Mapping[str, int], times: LayerTimes) -> float:
    left = {(name, is_reader): 1.0 for name in times.shapes for is_reader in (False, True)}
    for group in groups:
        for side, share in _shares_of_sides(group, times).items():
            left[side] -= share * (1 - widths[group.name] / group.width)
    return sum(
        shape.multiply_adds * left[name, False] * left[name, True]
        for name, shapes in times.shapes.items()
        for shape in shapes
    )
