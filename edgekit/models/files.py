"""Models that come whole in one file: .pt2, or a pickled module."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import torch
import torch.export.passes
from torch import Tensor, nn

from edgekit.bundle.samples import random_input
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.quiet import quiet
from edgekit.models.graphs import with_layers
from edgekit.models.pickles import refusal, unpickle
from edgekit.models.tensors import is_alike, tensors_in

# All that a .pt2 needs, besides its example, when it has no pickled part and no compiled code.
_PLAIN_PT2_PARTS = re.compile(
    r"archive_\w+|byteorder|\.data/\w+|extra/.*|models/.*\.json"
    r"|data/(weights|constants)/(weight_\d+|tensor_\d+|.*_config\.json)"
)


class ModelFile(NamedTuple):
    """`example` has inputs that fit, if the file tells."""

    module: nn.Module
    example: tuple[Tensor, ...] = ()


def read_pickled_module(path: Path, trust_pickle: bool) -> ModelFile:
    with explained(f"cannot load {path}"):
        saved = None if path.suffix.lower() == ".safetensors" else unpickle(path, trust_pickle)
    module = saved.get("model") if isinstance(saved, dict) else saved
    if not isinstance(module, nn.Module):
        raise EdgekitError(f"{path} has only weights; name the model, as in timm:NAME, and give the file as --weights")
    return ModelFile(module.module if isinstance(module, nn.DataParallel) else module)


def read_pt2(path: Path, trust_pickle: bool) -> ModelFile:
    with explained(f"cannot load {path}"), quiet():
        if not trust_pickle and _has_pickles(path):
            raise refusal(path)
        with path.open("rb") as file:
            program = torch.export.passes.move_to_device_pass(torch.export.load(file), "cpu")
        inputs = program.graph_signature.user_inputs
        wanted = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in inputs]
        if not all(isinstance(value, Tensor) for value in wanted):
            raise ValueError("it has inputs that are not tensors")
        traced = program.module(check_guards=False)
        names, example = {tensor: name for name, tensor in traced.named_parameters()}, tuple(map(_random, wanted))
        as_saved, freed = (with_layers(traced, names, frees_batch) for frees_batch in (False, True))
        return ModelFile(freed if _takes_two_batches(freed, as_saved, example) else as_saved, example)


@torch.no_grad()
def _takes_two_batches(freed: nn.Module, as_saved: nn.Module, example: tuple[Tensor, ...]) -> bool:
    """Where the batch does not come first, freeing it would mix the images of a batch, with no error."""
    other = tuple(tensor.flip(-1) ** 3 if tensor.dim() else tensor for tensor in example)
    try:
        each = [tensors_in(as_saved(*map(torch.clone, inputs))) for inputs in (example, other)]
        together = tensors_in(
            freed(*(torch.cat(pair) if pair[0].dim() else pair[0] for pair in zip(example, other, strict=True)))
        )
        return all(is_alike(found, torch.cat(halves), halves) for found, *halves in zip(together, *each, strict=True))
    except (RuntimeError, IndexError):
        return False


def _has_pickles(path: Path) -> bool:
    """torch.export.load would unpickle them without asking."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            inner = name.partition("/")[2]
            if inner.startswith("data/sample_inputs/"):
                try:
                    if content := archive.read(name):
                        torch.load(io.BytesIO(content), weights_only=True)
                except pickle.UnpicklingError:
                    return True
            elif not _PLAIN_PT2_PARTS.fullmatch(inner) or (
                inner.startswith("data/")
                and inner.endswith("_config.json")
                and any(entry["use_pickle"] for entry in json.loads(archive.read(name))["config"].values())
            ):
                return True
    return False


def _random(like: Tensor) -> Tensor:
    return torch.from_numpy(random_input([*map(int, like.shape)], str(like.dtype).removeprefix("torch.")))
