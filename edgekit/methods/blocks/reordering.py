"""Permutes a model's channels, without changing what it computes, so that large weights share blocks."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from edgekit.bundle.tolerance import relative_error
from edgekit.core.errors import explained, first_line
from edgekit.core.progress import say, track
from edgekit.methods.blocks.axes import Place, permutable_axes
from edgekit.methods.blocks.grouping import Reader, best_order
from edgekit.methods.masking import check_target, prunable_weights, takes_blocks
from edgekit.models.layout import store_weights_as
from edgekit.models.tensors import Inputs, tensors_in

# Sums in another order round differently, and a deep model magnifies that. A wrong order is off by far more.
TOLERANCE = 1e-3


def reorder_channels(model: nn.Module, example: Inputs, sparsity: float, block: int) -> list[str]:
    """Reorders in place, for pruning by magnitude. Returns the weights whose input channels moved."""
    check_target(sparsity, block)
    weights = {getattr(*owners[0]) for owners in prunable_weights(model).values() if takes_blocks(owners)}
    readers = {
        name: Reader(weight.detach().float().flatten(1).square(), sparsity)
        for name, weight in model.named_parameters()
        if weight in weights
    }
    return reorder_for(model, example, readers, block)


def reorder_for(model: nn.Module, example: Inputs, readers: Mapping[str, Reader], block: int) -> list[str]:
    """`readers` has the weights that will be pruned in blocks, by their names in the state dict."""
    inputs = [tensor.cpu().contiguous() for tensor in tensors_in(example)]
    trial = _plain_copy(model)
    with explained("the model cannot run on the example"):
        expected = _outputs(trial, inputs)
    try:
        groups = permutable_axes(_plain_copy(model), inputs)
    except Exception as error:
        say(f"warning: the model's ops cannot be followed, so its channels keep their order ({first_line(error)})")
        return []
    orders, moved = [], []
    for group in track(groups, "reordering channels"):
        if names := [name for name, axis in group if axis == 1 and name in readers]:
            order = best_order([Reader(readers[name].energies.cpu(), readers[name].sparsity) for name in names], block)
            if not order.equal(order.sort().values):
                orders.append((group, order))
                moved += names
    _permute(trial, orders)
    pairs = zip(_outputs(trial, inputs), expected, strict=True)
    if any(relative_error(output.numpy(), wanted.numpy()) > TOLERANCE for output, wanted in pairs if wanted.numel()):
        say("warning: the model's outputs change when its channels are reordered, so they keep their order")
        return []
    _permute(model, orders)
    say(f"reordered the input channels of {len(moved)} of {len(readers)} layers, for blocks of {block}")
    return moved


def _plain_copy(model: nn.Module) -> nn.Module:
    """Other devices and layouts use ops of their own, which would pin their axes."""
    plain = copy.deepcopy(model).cpu().eval()
    store_weights_as(plain, torch.contiguous_format)
    return plain


@torch.no_grad()
def _outputs(model: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    return [output.to(torch.float32, copy=True) for output in tensors_in(model(*map(torch.clone, inputs)))]


@torch.no_grad()
def _permute(model: nn.Module, orders: Sequence[tuple[Sequence[Place], Tensor]]) -> None:
    state = model.state_dict(keep_vars=True)
    for group, order in orders:
        # A tied weight has several names, and moves once.
        for tensor, axis in {(id(state[name]), axis): (state[name], axis) for name, axis in group}.values():
            tensor.copy_(tensor.index_select(axis, order.to(tensor.device)))
