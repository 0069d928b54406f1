"""Weights from bundles whose ONNX model was imported by tracing, which numbered some of them in running order."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from edgekit.models.onnx.module import OnnxModule

_NUMBERED = re.compile(r"(constant|Gemm_)(\d+)(\.weight|\.bias)?")


def with_todays_names(state: Mapping[str, Tensor], module: OnnxModule) -> dict[str, Tensor]:
    """Or with the names that they have, if they do not line up with the module's."""
    own = module.state_dict()
    matches = [match for name in state if name not in own and (match := _NUMBERED.fullmatch(name))]
    numbered = [match[0] for match in sorted(matches, key=lambda match: (int(match[2]), match[3] == ".bias"))]
    constants = [name for name in numbered if name.startswith("constant")]
    in_layers, untrained = list[str](), dict[str, Tensor]()
    for layer in (node.layer for node in module.onnx_graph.all_nodes() if node.layer):
        names = [name for name in (f"{layer}.weight", f"{layer}.bias") if name in own and name not in state]
        # Some products were not made layers, and kept the file's weights.
        weight = own[f"{layer}.weight"].transpose(0, -1)
        if any(torch.equal(state[name], weight) for name in constants):
            untrained |= {name: own[name] for name in names}
        else:
            in_layers += names
    outside = [name for name in module.loose_weights if name not in state]
    shapes = {own[name].shape for name in outside}
    old = [name for name in numbered if name not in constants] + [n for n in constants if state[n].shape in shapes]
    new = in_layers + outside
    if not numbered or [state[name].shape for name in old] != [own[name].shape for name in new]:
        return dict(state)
    kept = {name: tensor for name, tensor in state.items() if name not in numbered}
    return kept | untrained | {today: state[then] for then, today in zip(old, new, strict=True)}
