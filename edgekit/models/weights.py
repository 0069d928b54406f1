"""Loads a user's weights file into a model."""

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from edgekit.errors import EdgekitError, explained
from edgekit.models.head import HEAD_TYPES, resize_head

_NAMES_SHOWN = 3


def load_weights(model: nn.Module, path: Path) -> None:
    # The auxiliary heads of Inception networks are removed, so weights may come with them or without.
    state = {name: tensor for name, tensor in _read_state(path).items() if not _is_removed(model, name)}
    _match_class_count(model, state)
    wanted = model.state_dict()
    problems = {
        "missing": [name for name in wanted if name not in state and not name.endswith("num_batches_tracked")],
        "unexpected": [name for name in state if name not in wanted],
        "of another shape": [name for name in wanted if name in state and state[name].shape != wanted[name].shape],
    }
    found = [f"{len(names)} {kind} ({', '.join(names[:_NAMES_SHOWN])})" for kind, names in problems.items() if names]
    if found:
        raise EdgekitError(f"the tensors in {path} do not fit the model: {'; '.join(found)}")
    model.load_state_dict(state, strict=False)


def _is_removed(model: nn.Module, name: str) -> bool:
    return getattr(model, name.partition(".")[0], model) is None


def _read_state(path: Path) -> Mapping[str, Tensor]:
    with explained(f"cannot read the weights in {path}"):
        try:
            is_safetensors = path.suffix.lower() == ".safetensors"
            state = load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            state = None
    if not (isinstance(state, Mapping) and all(isinstance(tensor, Tensor) for tensor in state.values())):
        raise EdgekitError(f"{path} is not a plain state dict; save one with torch.save(model.state_dict(), FILE)")
    return state


def _match_class_count(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Fine-tuned weights come with a head for their own classes."""
    heads = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, HEAD_TYPES)]
    for name, layer in heads[-1:]:
        stored = state.get(f"{name}.weight")
        if stored is not None and stored.shape != layer.weight.shape and stored.shape[1:] == layer.weight.shape[1:]:
            resize_head(layer, len(stored))
            if f"{name}.bias" not in state:
                layer.bias = None


def state_fingerprint(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.cpu().float().numpy().tobytes())
    return digest.hexdigest()
