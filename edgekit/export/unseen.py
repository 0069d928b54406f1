"""Inputs other than the one that a model was traced on, which show a value that tracing froze."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

Inputs = list[Tensor]
# Integers may be indices into a table of any size, so the first of these bounds that the model takes is used.
_INTEGER_BOUNDS = (30_000, 1000, 127, 15, 3)


def unseen_inputs(sample: Inputs, is_accepted: Callable[[Inputs], bool]) -> Iterator[Inputs]:
    """One within the sample's own range, and one with larger integers if the model takes any."""
    generator = torch.Generator().manual_seed(1)
    alike = [_alike(tensor, generator) for tensor in sample]
    # A model may refuse a mask of zeros, say, and still take other ids.
    options = [[new, old.flip(list(range(old.dim())))] for new, old in zip(alike, sample, strict=True)]
    found = alike if is_accepted(alike) else _changed_one_by_one(sample, options, is_accepted)
    if found is not sample:
        yield found
    options = [_wider(tensor, generator) for tensor in sample]
    if (wider := _changed_one_by_one(found, options, is_accepted)) is not found:
        yield wider


def _changed_one_by_one(inputs: Inputs, options: list[Inputs], is_accepted: Callable[[Inputs], bool]) -> Inputs:
    for number, of_input in enumerate(options):
        trials = ([*inputs[:number], option, *inputs[number + 1 :]] for option in of_input)
        inputs = next(filter(is_accepted, trials), inputs)
    return inputs


def _alike(tensor: Tensor, generator: torch.Generator) -> Tensor:
    values = tensor.double()
    low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = min(low, 0), max(high, 0) if high else 1
    if tensor.is_floating_point():
        return (low + (high - low) * torch.rand(tensor.shape, generator=generator)).to(tensor.dtype)
    # Stepping round the range changes every element, also of a scalar.
    count = int(high - low) + 1
    steps = torch.randint(1, count, tensor.shape, generator=generator)
    return ((values - low + steps) % count + low).to(tensor.dtype)


def _wider(tensor: Tensor, generator: torch.Generator) -> Inputs:
    if tensor.is_floating_point() or tensor.dtype == torch.bool:
        return []
    bounds = [min(bound, torch.iinfo(tensor.dtype).max) for bound in _INTEGER_BOUNDS]
    return [
        torch.randint(2, bound + 1, tensor.shape, generator=generator).to(tensor.dtype)
        for bound in dict.fromkeys(bounds)
        if bound > tensor.double().max()
    ]
