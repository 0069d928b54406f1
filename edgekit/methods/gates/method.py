"""Each weight has a gate G. Training keeps the weight with probability sigmoid(G), and evaluation if G is positive.

The paper's fixed rate and penalty need tens of thousands of steps, and a loss of a certain size. Here the gates' rate
goes with the run's length, their gradient is normalised, and each step solves for the penalty that meets a schedule.
At a minimum an open gate's gradient averages zero, and what closing it would cost shows only in the gradient's mean
square (Fisher's estimate of curvature). So that raises a gate too, which is edgekit's addition.
The weights of a block share one gate, of which each holds a copy.
"""

import math
from collections.abc import Collection

import torch
from torch import Tensor, distributed, nn

from edgekit.methods.blocks.masks import block_sums, magnitudes, spread
from edgekit.methods.masking import Mask, Pruner, keep_highest

# Gates start at this on average, and this much higher for a weight of twice its layer's mean size.
START, SPREAD = 5.0, 5.0
# How far noise alone moves a gate over the run.
TRAVEL = 2.0
# How far over the run a gate rises for each factor of e in the size of its gradient.
CURVATURE_TRAVEL = 20.0
# A closed gate stays within reach of opening.
LOWEST = -8.0
# Adam's decay and epsilon. The latter is relative to the mean gradient of all gates.
DECAY, EPSILON = 0.99, 0.1
LEAST_SIZE = 1e-6
GATES_RANKED = 1 << 17
# Steps draw from one long row of random numbers, each at another offset, as fresh ones would take most of a step.
SPARE_NOISE = 1 << 20


class Gate(Mask):
    gate: Tensor
    drawn: Tensor
    mean_square: Tensor

    def __init__(self, weight: Tensor, block: int = 1) -> None:
        super().__init__(weight, block)
        sizes, usual = magnitudes(weight.float(), block), weight.float().abs().mean().clamp_min(1e-20)
        # A short run cannot learn afresh what the trained weights already say.
        self.register_buffer("gate", START + SPREAD * (sizes / usual - 1))
        self.register_buffer("drawn", self.kept.clone())
        self.register_buffer("mean_square", torch.zeros_like(sizes))
        self.is_learning = True
        self.gradient: Tensor | None = None

    def in_use(self) -> Tensor:
        return self.drawn if self.training else self.kept

    def observe(self, weight: Tensor, gradient: Tensor) -> None:
        """The gradient passes straight through the sampling."""
        if self.is_learning:
            product = weight.float() * gradient
            if self.block > 1:
                # Over the root, a sum of terms of either sign stays comparable with a single weight's.
                product = spread(block_sums(product, self.block) / math.sqrt(self.block), product, self.block)
            self.gradient = product if self.gradient is None else self.gradient.add_(product)


class Gates(Pruner):
    mask_type, end = Gate, 0.7

    def __init__(
        self, model: nn.Module, sparsity: float, steps: int, *, skip: Collection[str] = (), block: int = 1
    ) -> None:
        super().__init__(model, sparsity, steps, skip=skip, block=block)
        longest = max(weight.numel() for weight in self.weights)
        # A gate is above logistic noise with probability sigmoid(G).
        self._noise = torch.rand(longest + SPARE_NOISE, generator=torch.Generator().manual_seed(0)).logit_(1e-7)

    @property
    def _gates(self) -> list[Gate]:
        return [mask for mask in self.masks if isinstance(mask, Gate)]

    def step(self) -> None:
        super().step()
        if int(self.masks[0].steps_taken) >= self.last_step:
            for layer in self._gates:
                layer.is_learning, layer.gradient = False, None

    def update_masks(self, step: int, progress: float) -> None:
        if distributed.is_initialized():
            self._add_other_ranks()
        self._descend(step)
        penalty = self._level_of(self.sparsity * (1 - (1 - progress) ** 3))
        for layer in self._gates:
            self._noise = self._noise.to(layer.gate.device)
            noise = self._noise.narrow(0, int(torch.randint(SPARE_NOISE, ())), layer.gate.numel())
            if layer.block > 1:
                noise = spread(noise.view(len(layer.gate), -1)[:, :: layer.block], layer.gate, layer.block)
            layer.gate.sub_(penalty).clamp_(min=LOWEST)
            layer.kept, layer.drawn = layer.gate > 0, layer.gate > noise.view(layer.gate.shape)

    def fix_masks(self) -> None:
        keep_highest([layer.gate for layer in self._gates], self.masks, self.sparsity)
        for layer in self._gates:
            layer.drawn = layer.kept.clone()

    def _add_other_ranks(self) -> None:
        """Gates are no parameters, so DDP leaves their gradients alone."""
        for layer in self._gates:
            total = torch.zeros_like(layer.gate) if layer.gradient is None else layer.gradient
            distributed.all_reduce(total := total.contiguous())
            layer.gradient = total if total.any() else None

    def _descend(self, step: int) -> None:
        gradients = {layer: layer.gradient for layer in self._gates if layer.gradient is not None}
        total = sum(float(gradient.abs().sum()) for gradient in gradients.values())
        for layer in gradients:
            layer.gradient = None
        # Mixed precision overflows now and then.
        if not 0 < total < math.inf:
            return
        mean, decay = total / sum(gradient.numel() for gradient in gradients.values()), min(DECAY, 1 - 1 / step)
        for layer, gradient in gradients.items():
            layer.mean_square.mul_(decay).addcmul_(gradient.div_(mean), gradient, value=1 - decay)
            size = layer.mean_square.sqrt().add_(LEAST_SIZE)
            layer.gate.addcdiv_(gradient, size + EPSILON, value=-TRAVEL / self.last_step**0.5)
            layer.gate.add_(size.log_(), alpha=CURVATURE_TRAVEL / self.last_step)

    def _level_of(self, share: float) -> float:
        """The value below which this share of all gates lies."""
        stride = sum(layer.gate.numel() for layer in self._gates) // GATES_RANKED + 1
        # With a stride that has no small factor, no row or kernel position is favoured.
        coprime = next(number for number in range(stride, 2 * stride + 12) if stride == 1 or math.gcd(number, 210) == 1)
        some = torch.cat([layer.gate.flatten()[::coprime].cpu() for layer in self._gates])
        return float(some.kthvalue(max(1, round(share * len(some)))).values)
