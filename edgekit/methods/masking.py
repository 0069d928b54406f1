"""What the methods that prune single weights share: finding the weights, masking them in training, and folding in."""

from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import LARGEST_BLOCK
from edgekit.methods.blocks.masks import best_blocks, block_means, block_sizes, magnitudes, spread

_WEIGHTED = (nn.Linear, nn.Embedding, nn.modules.conv._ConvNd, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)

# Where a masked module keeps the order of its parameters, which PyTorch would not restore.
_ORDER = "_order_before_masks"

Owner = tuple[nn.Module, str]


def prunable_weights(model: nn.Module, skip: Collection[str] = ()) -> dict[str, list[Owner]]:
    """By layer name, the modules and attributes that hold each trainable weight: several, if it is tied."""
    modules = dict(model.named_modules())
    if unknown := [name for name in skip if name not in modules]:
        raise EdgekitError(f"cannot skip {unknown[0]!r}: the model has no such module")
    skipped = {tensor for name in skip for tensor in modules[name].parameters()}
    names: dict[Tensor, str] = {}
    owners: dict[str, list[Owner]] = {}
    for path, module in modules.items():
        if not isinstance(module, _WEIGHTED) or skipped.issuperset(module.parameters()):
            continue
        own = dict(module.named_parameters(recurse=False))
        if parametrize.is_parametrized(module) or (
            "weight" not in own and isinstance(vars(module).get("weight"), Tensor)
        ):
            raise EdgekitError(
                f"cannot prune {path or 'the model'}: its weight is computed, or is being pruned already"
            )
        if getattr(module, "sparse", False) and module.weight.requires_grad:
            raise EdgekitError(
                f"cannot prune {path or 'the model'}: it has sparse=True, and masks need whole gradients"
            )
        for attribute, tensor in own.items():
            if "weight" in attribute and tensor.requires_grad and tensor not in skipped:
                name = path if attribute == "weight" and path else f"{path}.{attribute}".removeprefix(".")
                owners.setdefault(names.setdefault(tensor, name), []).append((module, attribute))
    if not owners:
        raise EdgekitError("the model has no trainable Linear, Embedding, convolution, LSTM or GRU weights to prune")
    return owners


def takes_blocks(owners: Iterable[Owner]) -> bool:
    """Whether a layer multiplies by the weight as a matrix of filters and input channels."""
    return any(
        module.groups == 1 and not module.transposed and set(module.kernel_size) == {1}
        if isinstance(module, nn.modules.conv._ConvNd)
        else not isinstance(module, nn.Embedding) and getattr(module, attribute).dim() == 2
        for module, attribute in owners
    )


def check_target(sparsity: float, block: int) -> None:
    if not 0 < sparsity < 1:
        raise EdgekitError(f"sparsity is {sparsity}: expected a share between 0 and 1, such as 0.9")
    if not isinstance(block, Integral) or not 1 <= block <= LARGEST_BLOCK:
        raise EdgekitError(f"block is {block!r}: expected a number of input channels from 1 to {LARGEST_BLOCK}")


class _Masked(torch.autograd.Function):
    """Saves no tensors, so that one result can serve several backward passes."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, mask: "Mask") -> Tensor:
        ctx.mask, ctx.weight, ctx.kept = mask, weight.detach(), mask.in_use()
        return weight * mask.in_use()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        ctx.mask.forget()
        ctx.mask.observe(ctx.weight, gradient)
        return gradient * ctx.kept, None


class Mask(nn.Module):
    """A parametrisation. Its buffers are all of a method's state, so the model's state dict is a whole checkpoint."""

    kept: Tensor
    steps_taken: Tensor

    def __init__(self, weight: Tensor, block: int = 1) -> None:
        super().__init__()
        self.block = block
        self.register_buffer("kept", torch.ones_like(weight, dtype=torch.bool))
        self.register_buffer("steps_taken", torch.tensor(0, device=weight.device))
        self._product: Tensor | None = None
        self.register_load_state_dict_post_hook(lambda mask, keys: mask.forget())  # type: ignore[no-untyped-call]

    def in_use(self) -> Tensor:
        return self.kept

    def observe(self, weight: Tensor, gradient: Tensor) -> None:
        """Gets the loss's gradient with respect to the masked weight."""

    def forward(self, weight: Tensor) -> Tensor:
        if not (torch.is_grad_enabled() and weight.requires_grad):
            return weight * self.in_use()
        # A recurrent cell asks at every time step.
        if self._product is None:
            self._product = _Masked.apply(weight, self)
        return self._product

    def train(self, mode: bool = True) -> Self:
        self.forget()
        return super().train(mode)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.forget()
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_product": None}  # type: ignore[no-untyped-call]

    def forget(self) -> None:
        self._product = None


class Pruner:
    """Prunes a model inside any training loop: call `step` after each of `steps` optimiser steps, and then `finish`.

    `sparsity` counts the weights of every Linear, Embedding, convolution and recurrent layer together, but for those
    that are frozen or in the modules that `skip` names. Those of 1x1, linear and recurrent layers go in blocks of
    `block` input channels.
    """

    mask_type: type[Mask] = Mask
    # The shares of the run at which pruning starts, and at which the masks become fixed.
    begin = end = 0.0

    def __init__(
        self, model: nn.Module, sparsity: float, steps: int, *, skip: Collection[str] = (), block: int = 1
    ) -> None:
        check_target(sparsity, block)
        if steps < 0:
            raise EdgekitError(f"steps is {steps}: expected the number of optimiser steps in the run")
        self.sparsity, self.last_step = sparsity, round(steps * self.end)
        self._first_step = round(steps * self.begin)
        self._model = model
        self._owners = prunable_weights(model, skip)
        self.weights: list[Tensor] = [getattr(*owners[0]) for owners in self._owners.values()]
        self.masks = [
            self.mask_type(weight.detach(), block if takes_blocks(owners) else 1)
            for weight, owners in zip(self.weights, self._owners.values(), strict=True)
        ]
        for owners, mask in zip(self._owners.values(), self.masks, strict=True):
            for module, attribute in owners:
                vars(module).setdefault(_ORDER, list(module._parameters))
                with torch.no_grad():
                    parametrize.register_parametrization(module, attribute, mask, unsafe=True)
        if not self.last_step:
            with torch.no_grad():
                self.fix_masks()

    @torch.no_grad()
    def step(self) -> None:
        if not self._owners:
            raise EdgekitError("step() came after finish()")
        for mask in self.masks:
            mask.forget()
        for module in self._model.modules():
            # Its list of last step's masked weights would keep the model from being copied.
            if isinstance(module, nn.RNNBase):
                module._flat_weights = [w if w is None or w.is_leaf else w.detach() for w in module._flat_weights]
        step = int(self.masks[0].steps_taken.add_(1))
        if step == self.last_step:
            self.fix_masks()
        elif self._first_step < step < self.last_step:
            self.update_masks(step, (step - self._first_step) / (self.last_step - self._first_step))

    @torch.no_grad()
    def finish(self) -> dict[str, float]:
        """Leaves an ordinary model with zeros in it, and returns each layer's share of them."""
        if not self._owners:
            raise EdgekitError("finish() came twice")
        if (taken := int(self.masks[0].steps_taken)) < self.last_step:
            say(f"warning: the masks needed {self.last_step} steps and got {taken}, so the rest is pruned at once")
            self.fix_masks()
        fold_masks(self._model)
        names, self._owners = list(self._owners), {}
        zeros = {name: 1 - int(w.count_nonzero()) / w.numel() for name, w in zip(names, self.weights, strict=True)}
        if emptied := [name for name, share in zeros.items() if share == 1]:
            say(f"warning: no weight is left in {', '.join(emptied)}, so nothing passes through")
        return zeros

    def magnitudes(self) -> list[Tensor]:
        return [magnitudes(weight, mask.block) for weight, mask in zip(self.weights, self.masks, strict=True)]

    def update_masks(self, step: int, progress: float) -> None:
        """`progress` runs from 0 at `begin` to 1 at `end`."""

    def fix_masks(self) -> None:
        """Sets each mask's `kept` for good."""
        raise NotImplementedError


@torch.no_grad()
def fold_masks(model: nn.Module) -> None:
    """Writes the zeros into the weights and removes the masks. A copy made during pruning needs this by itself."""
    for module in list(model.modules()):
        chains = dict(getattr(module, "parametrizations", {}).items())
        masked = {name: chain for name, chain in chains.items() if isinstance(chain[0], Mask)}
        if masked:
            # Copies of a module share the class that PyTorch is about to change.
            module.__class__ = type(type(module).__name__, type(module).__bases__, dict(vars(type(module))))
        for name, chain in masked.items():
            chain.original.masked_fill_(~chain[0].kept, 0)
            parametrize.remove_parametrizations(module, name, leave_parametrized=False)
        for name in vars(module).pop(_ORDER, ()):
            if name in module._parameters:
                module._parameters[name] = module._parameters.pop(name)


def keep_highest(scores: Iterable[Tensor], masks: Sequence[Mask], sparsity: float) -> None:
    """Over all of these layers together, and exactly so even where scores tie."""
    if any(mask.block > 1 for mask in masks):
        _keep_highest_blocks(scores, masks, sparsity)
        return
    flat = torch.cat([score.flatten().float().cpu() for score in scores])
    kept = torch.zeros_like(flat, dtype=torch.bool)
    kept[flat.topk(max(1, round(len(flat) * (1 - sparsity))), sorted=False).indices] = True
    for mask, part in zip(masks, kept.split([mask.kept.numel() for mask in masks]), strict=True):
        mask.kept.copy_(part.view(mask.kept.shape))


def _keep_highest_blocks(scores: Iterable[Tensor], masks: Sequence[Mask], sparsity: float) -> None:
    means = [block_means(score.float(), mask.block).cpu() for score, mask in zip(scores, masks, strict=True)]
    sizes = torch.cat([block_sizes(mask.kept, mask.block).flatten().cpu() for mask in masks])
    kept = best_blocks(torch.cat([mean.flatten() for mean in means]), sizes, round(int(sizes.sum()) * (1 - sparsity)))
    for mask, mean, part in zip(masks, means, kept.split([mean.numel() for mean in means]), strict=True):
        mask.kept.copy_(spread(part.view(mean.shape), mask.kept, mask.block))


def keep_highest_in_each(scores: Iterable[Tensor], masks: Sequence[Mask], sparsity: float) -> None:
    """What one layer's count loses to rounding, the next makes up."""
    owed = 0.0
    for score, mask in zip(scores, masks, strict=True):
        owed += score.numel() * (1 - sparsity)
        keep_highest([score], [mask], 1 - min(1, owed / score.numel()))
        owed -= int(mask.kept.sum())
