"""Loads a user's weights file into a model."""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from torch import Tensor, nn

from edgekit.core.errors import EdgekitError, explained
from edgekit.models.head import HEAD_TYPES, resize_head
from edgekit.models.onnx.module import OnnxModule
from edgekit.models.onnx.released import with_todays_names
from edgekit.models.pickles import read_state
from edgekit.models.torch_masks import make_pruning_permanent, remove_masks

_NAMES_SHOWN = 3


def load_weights(model: nn.Module, path: Path, trust_pickle: bool = False) -> None:
    remove_masks(model)
    with explained(f"cannot read the weights in {path}"):
        state = _without_wrappers(read_state(path, trust_pickle), model.state_dict())
    if isinstance(model, OnnxModule):
        state = with_todays_names(state, model)
    # The file may hold a weight norm's parts, or their product.
    if not state.keys() >= {name for name in model.state_dict() if not name.endswith("num_batches_tracked")}:
        make_pruning_permanent(model)
    # The auxiliary heads of Inception networks are removed, so weights may come with them or without.
    state = {name: tensor for name, tensor in state.items() if not _is_removed(model, name)}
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


def _without_wrappers(state: Mapping[str, Tensor], wanted: Collection[str]) -> dict[str, Tensor]:
    """DataParallel, torch.compile and Lightning put the model inside another module, which shows in every name."""
    prefixes = {name[: dot + 1] for name in state for dot in (-1, *(m.start() for m in re.finditer(r"\.", name)))}
    fits = {prefix: sum(prefix + name in state for name in wanted) for prefix in prefixes}
    best = sorted(prefix for prefix, count in fits.items() if count == max(fits.values()))
    if not best or "" in best:
        return dict(state)
    if len(best) > 1:
        raise ValueError(f"it holds the model more than once, under {' and '.join(best[:_NAMES_SHOWN])}; save one")
    return {name.removeprefix(best[0]): tensor for name, tensor in state.items() if name.startswith(best[0])}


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
