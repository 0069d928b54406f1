"""Finds the tokens that cannot reach a model's outputs. Padding is often most of a batch, and must not outweigh it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from edgekit.training.output_errors import float_outputs

# Not zero, since a classifier's last layers have only one token that counts, and would overfit.
UNUSED_WEIGHT = 0.2


def takes_tokens(inputs: Iterable[Tensor]) -> bool:
    return not all(tensor.is_floating_point() for tensor in inputs)


@contextmanager
def recorded_outputs(layers: Iterable[nn.Module]) -> Iterator[list[tuple[nn.Module, Tensor]]]:
    runs: list[tuple[nn.Module, Tensor]] = []
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda layer, _, output: runs.append((layer, output))))
        yield runs


def token_weights(outputs: object, runs: Sequence[tuple[nn.Module, Tensor]]) -> list[Tensor]:
    """For each of `runs`, a factor for each row that a linear layer took. Other layers get a single 1."""
    rows = [output for layer, output in runs if isinstance(layer, nn.Linear) and output.requires_grad]
    ends = [output for output in float_outputs(outputs) if output.requires_grad]
    gradients = {}
    if rows and ends:
        pushes = [*map(torch.randn_like, ends)]
        found = torch.autograd.grad(ends, rows, pushes, retain_graph=True, materialize_grads=True)
        gradients = dict(zip(rows, found, strict=True))
    return [
        torch.where(gradients[of].any(-1, keepdim=True), 1, UNUSED_WEIGHT) if of in gradients else of.new_ones(())
        for _, of in runs
    ]
