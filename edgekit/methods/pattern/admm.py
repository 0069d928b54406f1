"""ADMM: trains weights W while drawing them towards their pattern-sparse projection Z."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

FIRST_RHO = 1e-3
LAST_RHO = 0.3
DUAL_UPDATES = 30


class Admm:
    """Minimises loss + rho/2 |W - Z + U|^2.

    The penalty is applied as a proximal step after the optimizer's, and not through the gradient,
    where Adam would normalise rho away.
    """

    def __init__(self, weights: Mapping[str, Tensor], mask: Callable[[str, Tensor], Tensor]) -> None:
        self._weights = weights
        self._mask = mask
        self._z = {name: weight.detach() * mask(name, weight.detach()) for name, weight in weights.items()}
        self._u = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        self._updates = torch.zeros((), dtype=torch.int64)

    def state(self) -> dict[str, Tensor]:
        named = {f"{kind}.{name}": t for kind, group in (("z", self._z), ("u", self._u)) for name, t in group.items()}
        return named | {"updates": self._updates}

    def step(self, done: float) -> None:
        rho = _rho(done)
        for name, weight in self._weights.items():
            weight.lerp_(self._z[name] - self._u[name], rho / (1 + rho))
        due = math.floor(done * DUAL_UPDATES)
        if due > self._updates:
            # U is the multiplier divided by rho, so it shrinks as rho grows.
            self._update_z_and_u(_rho(due / DUAL_UPDATES) / _rho((due + 1) / DUAL_UPDATES))
            self._updates.fill_(due)

    def _update_z_and_u(self, rescale: float) -> None:
        for name, weight in self._weights.items():
            shifted = weight + self._u[name]
            self._z[name].copy_(shifted * self._mask(name, shifted))
            self._u[name].copy_((shifted - self._z[name]) * rescale)


def _rho(done: float) -> float:
    return FIRST_RHO * math.pow(LAST_RHO / FIRST_RHO, done)
