"""With the hooks of torch.nn.utils.prune in it, a model can be neither copied nor exported."""

import copy
from collections.abc import Iterator

from torch import nn
from torch.nn.utils import prune


def make_pruning_permanent(model: nn.Module) -> None:
    for module, name in _masked(model):
        prune.remove(module, name)


def copy_without_masks(model: nn.Module) -> nn.Module:
    # The masked weights are results of a product, which deepcopy refuses.
    masked = [getattr(module, name) for module, name in _masked(model)]
    twin = copy.deepcopy(model, {id(tensor): tensor.detach() for tensor in masked})
    make_pruning_permanent(twin)
    return twin


def _masked(model: nn.Module) -> Iterator[tuple[nn.Module, str]]:
    for module in model.modules():
        for hook in list(module._forward_pre_hooks.values()):
            if isinstance(hook, prune.BasePruningMethod):
                yield module, hook._tensor_name
