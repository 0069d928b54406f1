"""The channels that must go together, as Torch-Pruning finds them, and their removal."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edgekit.core.errors import explained
from edgekit.core.quiet import quiet
from edgekit.methods.pattern.reconstruction import Layer, is_plain
from edgekit.models.tensors import tensors_in

# Of an output's norm. Removing channels changes only the order of the sums.
TOLERANCE = 1e-3


class Member(NamedTuple):
    """A module's input or output side. Its channel at `places[i]` goes with the group's channel `channels[i]`."""

    name: str
    remove: Callable[[nn.Module, list[int]], object]
    is_reader: bool
    places: Tensor
    channels: Tensor


@dataclass(frozen=True)
class Group:
    """`name` is that of the first layer that writes its channels."""

    name: str
    width: int
    members: Sequence[Member]

    @property
    def readers(self) -> list[Member]:
        return [member for member in self.members if member.is_reader]


# By a group's name, the numbers of its channels that go.
Removal = Mapping[str, Sequence[int]]


def find_groups(model: nn.Module, example: tuple[Tensor, ...]) -> list[Group]:
    """Those whose channels can go with no other effect than if their readers ignored them."""
    # Imported here because it takes seconds.
    import torch_pruning  # noqa: PLC0415

    trial = copy.deepcopy(model).cpu().eval().requires_grad_()
    inputs = tuple(_noise_like(tensor.cpu()) for tensor in example)
    with explained("the model's channels cannot be traced"), quiet():
        graph = torch_pruning.DependencyGraph().build_dependency(
            trial, inputs, lambda module, given: _with_gradients(module(*map(torch.clone, given)))
        )
        found = list(graph.get_all_groups(root_module_types=(nn.Conv2d, nn.Linear)))
    names = {module: name for name, module in trial.named_modules()}
    groups = [_as_group(graph, items, names) for items in found]
    readable = [group for group in groups if group.readers and all(_is_solvable(trial, of) for of in group.readers)]
    return list(_sound(trial, inputs, readable))


def ignored_inputs(groups: Sequence[Group], removal: Removal) -> dict[str, list[int]]:
    """For each layer that reads channels that go, their places in its input."""
    return {name: places for (name, _, is_reader), places in _places(groups, removal).items() if is_reader}


def remove_channels(model: nn.Module, groups: Sequence[Group], removal: Removal) -> None:
    for (name, remove, _), places in _places(groups, removal).items():
        remove(model.get_submodule(name), places)


def _places(groups: Sequence[Group], removal: Removal) -> dict[tuple[str, Any, bool], list[int]]:
    """After a concatenation a layer is in several groups, and must lose all of their channels at once."""
    places = defaultdict[tuple[str, Any, bool], set[int]](set)
    for group in groups:
        gone = torch.tensor(removal.get(group.name, ()), dtype=torch.int64)
        for member in group.members:
            places[member[:3]].update(member.places[torch.isin(member.channels, gone)].tolist())
    return {side: sorted(of) for side, of in places.items() if of}


def _noise_like(tensor: Tensor) -> Tensor:
    if not tensor.is_floating_point() or tensor.any():
        return tensor
    return torch.rand(tensor.shape, generator=torch.Generator().manual_seed(0))


def _with_gradients(outputs: object) -> list[Tensor]:
    return [output for output in tensors_in(outputs) if output.requires_grad]


def _as_group(graph: Any, items: Any, names: Mapping[nn.Module, str]) -> Group:
    members = []
    for item in items:
        # The rest stand for ops with no weights, or for loose tensors, whose groups fail the trial.
        if isinstance(module := item.dep.target.module, nn.Module) and module in names:
            pruner, is_output = graph.get_pruner_of_module(module), graph.is_out_channel_pruning_fn(item.dep.handler)
            is_reader = isinstance(module, Layer) and not is_output
            remove = pruner.prune_in_channels if is_reader else pruner.prune_out_channels
            members.append(Member(names[module], remove, is_reader, *map(torch.tensor, (item.idxs, item.root_idxs))))
    return Group(members[0].name, len(members[0].places), members)


def _is_solvable(model: nn.Module, reader: Member) -> bool:
    layer = model.get_submodule(reader.name)
    return isinstance(layer, Layer) and getattr(layer, "groups", 1) == 1 and is_plain(layer)


def _sound(model: nn.Module, inputs: tuple[Tensor, ...], groups: Sequence[Group]) -> Iterator[Group]:
    """The library cannot know of a width in the model's own code, or that a channel is an output."""
    if _passes_trial(model, inputs, groups):
        yield from groups
    elif len(groups) > 1:
        yield from _sound(model, inputs, groups[: len(groups) // 2])
        yield from _sound(model, inputs, groups[len(groups) // 2 :])


@torch.no_grad()
def _passes_trial(model: nn.Module, inputs: tuple[Tensor, ...], groups: Sequence[Group]) -> bool:
    random = torch.Generator().manual_seed(0)
    removal = {of.name: torch.randperm(of.width, generator=random)[: of.width // 3].tolist() for of in groups}
    masked, narrow = copy.deepcopy(model), copy.deepcopy(model)
    try:
        for name, places in ignored_inputs(groups, removal).items():
            masked.get_parameter(f"{name}.weight")[:, places] = 0
        remove_channels(narrow, groups, removal)
        wanted, found = (tensors_in(each(*map(torch.clone, inputs))) for each in (masked, narrow))
    except (RuntimeError, AssertionError, ValueError, LookupError, TypeError, AttributeError):
        return False
    return all(map(_is_same, found, wanted))


def _is_same(found: Tensor, wanted: Tensor) -> bool:
    found, wanted = (of.float().nan_to_num(0, 0, 0) for of in (found, wanted))
    return found.shape == wanted.shape and bool((found - wanted).norm() <= TOLERANCE * wanted.norm())
