"""One of a classifier's networks as layers, with batch norm folded in."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgekit.bundle.graph import IMAGE, SCORES
from edgekit.export.layers import Array, Layers
from edgekit.tasks.puppet.backbones import Classifier


def narrowest(values: Tensor) -> NDArray[np.floating]:
    """In float16 if that is exact, as it is for the matrices of a trained Puppet-CNN."""
    halves = values.detach().half()
    narrow: NDArray[np.floating] = (halves if torch.equal(halves.float(), values) else values.detach()).numpy()
    return narrow


@torch.no_grad()
def kernel_factors(model: Classifier, network: int) -> list[Array]:
    """What batch norm multiplies each filter by."""
    return [
        (model.scales[conv.name] * (norm.get_buffer("running_var") + norm.eps).rsqrt()).numpy()
        for conv, norm in zip(model.shapes[network], model.norms_of(network), strict=True)
    ]


@torch.no_grad()
def backbone_layers(model: Classifier, network: int, size: tuple[int, int]) -> Layers:
    layers = Layers()
    results = [layers.input(IMAGE, (*size, 3))]
    for conv, kernel, norm, factors in zip(
        model.shapes[network],
        model.kernels(network),
        model.norms_of(network),
        kernel_factors(model, network),
        strict=True,
    ):
        given = layers.max_pool(f"{conv.name}.pool", results[conv.source]) if conv.pools_first else results[conv.source]
        bias = model.shifts[conv.name].numpy() - factors * norm.get_buffer("running_mean").numpy()
        result = layers.weighted(conv.name, given, kernel.numpy() * factors[:, None, None, None], bias, conv.stride)
        result = result if conv.adds is None else layers.add(f"{conv.name}.add", result, results[conv.adds])
        results.append(layers.relu(result) if conv.has_relu else result)
    average = layers.mean("average", results[-1])
    layers.outputs[SCORES] = layers.weighted("fc", average, model.fc.weight.numpy(), model.fc.bias.numpy())
    return layers
