"""The order in which a network loses its blocks. None of the rules retrains."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from edgekit.tasks.mixture.grid import Block, Grid, Network
from edgekit.tasks.mixture.network import mixing_weights
from edgekit.tasks.mixture.settings import Rule


def marginals(probabilities: Tensor, network: Network) -> dict[Block, float]:
    """For each block, the probability that a sampled path to the exit takes it."""
    weights = mixing_weights(probabilities.detach().cpu().double(), network)
    reached = torch.zeros_like(weights[0])
    reached[network.end] = 1
    for node in reversed(range(network.end)):
        reached[node] = weights[node] @ reached
    taken = (weights * reached).tolist()
    return {(source, target): taken[source][target] for source, target in network.blocks}


@dataclass(frozen=True)
class Pruner:
    """`loss` is on validation data, and only the greedy rule calls it."""

    grid: Grid
    probabilities: Tensor
    rule: Rule
    loss: Callable[[Network], float]
    seed: int = 0

    def sequence(self, network: Network, shrink: float = 1) -> Iterator[Network]:
        """Ever smaller networks down to a single path, each with at most `shrink` of the last one's FLOPs."""
        draws = random.Random(self.seed)
        while True:
            yield network
            before, goal = network, shrink * self.grid.flops(network)
            while self.grid.flops(network) >= goal and (costs := self._costs(network, draws)):
                for block in sorted(costs, key=costs.__getitem__):
                    network = smaller if (smaller := network.without(block)).blocks else network
                    # A ranking on data is dear, so it serves until the goal.
                    if self.rule != "greedy" or self.grid.flops(network) < goal:
                        break
            if network == before:
                return

    def _costs(self, network: Network, draws: random.Random) -> dict[Block, float]:
        """Of removing each block that the exit can do without."""
        left = {block: smaller for block in sorted(network.blocks) if (smaller := network.without(block)).blocks}
        if self.rule == "random":
            return {block: draws.random() for block in left}
        if self.rule == "greedy":
            before = self.loss(network)
            harm = {block: self.loss(smaller) - before for block, smaller in left.items()}
        else:
            harm = marginals(self.probabilities, network)
        if self.rule == "marginal":
            return {block: harm[block] for block in left}
        flops = self.grid.flops(network)
        return {block: harm[block] / (flops - self.grid.flops(smaller)) for block, smaller in left.items()}
