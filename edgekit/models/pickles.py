"""What torch.save and safetensors wrote. Objects are unpickled only on request."""

import argparse
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError

# Training scripts keep their options and best scores beside the weights. None of these runs code when loaded.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    type(Path()),
    np.dtype,
    np.float64(0).__reduce__()[0],
    (np.float64(0).__reduce__()[0], "numpy.core.multiarray.scalar"),
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int32", "int64")),
]
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")


def refusal(path: Path) -> EdgekitError:
    return EdgekitError(
        f"{path} holds pickled objects, which can run any code when loaded, or is damaged."
        " If you trust where it came from, add --trust-pickle"
    )


def unpickle(path: Path, trust_pickle: bool) -> object:
    if _is_torchscript(path):
        raise EdgekitError(f"{path} is TorchScript, which cannot be pruned; save it as .pt2, ONNX or a state dict")
    if trust_pickle:
        return torch.load(path, map_location="cpu", weights_only=False)
    try:
        with torch.serialization.safe_globals(_HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise refusal(path) from None


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def read_state(path: Path, trust_pickle: bool) -> dict[str, Tensor]:
    """With the masks of torch.nn.utils.prune multiplied in."""
    state = dict(
        _find_state(load_file(path) if path.suffix.lower() == ".safetensors" else unpickle(path, trust_pickle))
    )
    for name in [name.removesuffix("_orig") for name in state if name.endswith("_orig")]:
        if f"{name}_mask" in state:
            state[name] = state.pop(f"{name}_orig") * state.pop(f"{name}_mask")
    return state


def _find_state(saved: object) -> Mapping[str, Tensor]:
    if (state := _as_state(saved)) is not None:
        return state
    entries = saved.items() if isinstance(saved, Mapping) else ()
    found = {key: state for key, entry in entries if (state := _as_state(entry)) is not None}
    if not (keys := [key for key in _USUAL_KEYS if key in found][:1] or list(found)):
        raise ValueError("it holds no state dict; save one with torch.save(model.state_dict(), FILE)")
    if len(keys) > 1:
        raise ValueError(f"it holds several state dicts ({', '.join(map(str, keys))}); save the one that you mean")
    return found[keys[0]]


def _as_state(saved: object) -> Mapping[str, Tensor] | None:
    if isinstance(saved, nn.Module):
        return saved.state_dict()
    if isinstance(saved, Mapping) and saved and all(isinstance(tensor, Tensor) for tensor in saved.values()):
        return saved
    return None
