"""Turns weights that PyTorch computes at each call into plain ones.

These are the masks of torch.nn.utils.prune, weight norm, spectral norm and any parametrisation. With them in it, a
model can be neither copied nor pruned.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize, prune, remove_spectral_norm, remove_weight_norm
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm
from torch.utils._pytree import tree_leaves


def make_pruning_permanent(model: nn.Module) -> None:
    # Masks come first, since they may lie on the parts of a computed weight.
    remove_masks(model)
    for module in list(model.modules()):
        for hook in list(module._forward_pre_hooks.values()):
            if isinstance(hook, WeightNorm):
                remove_weight_norm(module, hook.name)
            elif isinstance(hook, SpectralNorm):
                remove_spectral_norm(module, hook.name)
        if parametrize.is_parametrized(module):
            _fold_parametrisations(module)


def remove_masks(model: nn.Module) -> None:
    for module in model.modules():
        for hook in list(module._forward_pre_hooks.values()):
            if isinstance(hook, prune.BasePruningMethod):
                prune.remove(module, hook._tensor_name)


def copy_without_masks(model: nn.Module) -> nn.Module:
    # deepcopy refuses a tensor that is the result of an op.
    held = tree_leaves([list(vars(module).values()) for module in model.modules()])
    computed = {id(value): value.detach().clone() for value in held if isinstance(value, Tensor) and not value.is_leaf}
    twin = copy.deepcopy(model, computed)
    make_pruning_permanent(twin)
    return twin


@torch.no_grad()
def _fold_parametrisations(module: nn.Module) -> None:
    """PyTorch's remove_parametrizations edits the module's class, which a copy shares with its original."""
    # In training, reading a spectral norm would take another step of its iteration.
    chains = dict(module.get_submodule("parametrizations").eval().named_children())
    values = {name: getattr(module, name).clone(memory_format=torch.contiguous_format) for name in chains}
    module.__class__ = parametrize.type_before_parametrizations(module)
    del module.parametrizations
    for name, value in values.items():
        if parts := list(chains[name].parameters(recurse=False)):
            setattr(module, name, nn.Parameter(value, any(part.requires_grad for part in parts)))
        else:
            module.register_buffer(name, value)
