"""Tries what training will do to a model, on a copy, so that a model that cannot take it is refused first."""

import copy

import torch
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError, explained
from edgekit.models.head import find_head, layers_in_running_order, resize_head


def check_trainable(model: nn.Module, image: Tensor, classes: int, from_scratch: bool) -> None:
    outputs = layers_in_running_order(model, image)[1]
    with explained("the model cannot be copied"):
        trial = copy.deepcopy(model)
    if outputs != classes:
        problem = f"the model has {outputs} outputs and the data {classes} classes, and its head cannot be replaced"
        if (head := find_head(trial, image)) is None:
            raise EdgekitError(f"{problem}: its last layer is not a Linear or a 1x1 convolution")
        resize_head(head, classes)
        with explained(problem), torch.no_grad():
            trial(image)
    with explained("the model cannot be trained on a batch of two images"):
        scores = trial.train(from_scratch)(torch.cat([image, image]))
        if not isinstance(scores, Tensor) or scores.shape != (2, classes):
            raise ValueError("it does not return one tensor of shape (batch, classes)")
        torch.autograd.backward(scores.sum())
