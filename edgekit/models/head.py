"""A classifier's last layer."""

import math
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError, explained
from edgekit.models.tensors import Inputs, tensors_in

HEAD_TYPES = (nn.Linear, nn.Conv2d)
Head = nn.Linear | nn.Conv2d


def run_layers(model: nn.Module, inputs: Inputs) -> tuple[dict[str, Head], object]:
    """The linear and convolution layers in the order in which they run, and what comes out."""
    names = {layer: name for name, layer in model.named_modules() if isinstance(layer, HEAD_TYPES)}
    ran: dict[str, Head] = {}
    shapes = " and ".join(str(tuple(tensor.shape)) for tensor in tensors_in(inputs))
    with ExitStack() as hooks, explained(f"the model cannot run on an input of shape {shapes}"), torch.no_grad():
        for layer in names:
            hooks.enter_context(layer.register_forward_pre_hook(lambda module, _: ran.update({names[module]: module})))
        return ran, model.eval()(*tensors_in(inputs))


def layers_in_running_order(model: nn.Module, image: Tensor) -> tuple[dict[str, Head], int]:
    """A classifier's, and how many class scores come out."""
    ran, scores = run_layers(model, image)
    if not (isinstance(scores, Tensor) and scores.dim() == 2):
        found = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        raise EdgekitError(f"the model must return one tensor of shape (batch, classes), but returns {found}")
    return ran, scores.shape[1]


def find_head(model: nn.Module, image: Tensor) -> Head | None:
    """The last layer, if it maps features straight to the class scores."""
    layers, classes = layers_in_running_order(model, image)
    last = next(reversed(layers.values()), None)
    if last is None or len(last.weight) != classes:
        return None
    return last if isinstance(last, nn.Linear) or (last.kernel_size == (1, 1) and last.groups == 1) else None


def resize_head(head: Head, classes: int) -> None:
    """Gives the head `classes` outputs, with new random weights and a bias."""
    weight = head.weight.new_empty(classes, *head.weight.shape[1:])
    head.weight = nn.Parameter(weight.normal_(std=1 / math.sqrt(3 * weight[0].numel())))
    head.bias = nn.Parameter(weight.new_zeros(classes))
    if isinstance(head, nn.Linear):
        head.out_features = classes
    else:
        head.out_channels = classes
