"""ADMM on one layer at a time, against the dense layer's outputs. It needs no training steps.

A layer's squared output error is a quadratic in its weights, so ADMM's W step has a closed form,
and the weights that stay take over the work of those that go. Layers are solved in the order in which
they run, each from the inputs that the pruned layers before it give, so it mends their errors too.
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from edgekit.core.progress import track
from edgekit.methods.counting import layer_sizes
from edgekit.models.tensors import Inputs, tensors_in
from edgekit.training.loop import PatternLoop
from edgekit.training.output_errors import OutputErrors, errors_by_channel, random_projection
from edgekit.training.padding import recorded_outputs, takes_tokens, token_weights

RHOS = (0.02, 0.06, 0.2, 0.6, 2.0)
STEPS_PER_RHO = 7
POLISH_STEPS = 12
# Pulls towards the dense weights where the images say little.
DAMPING = 0.01
PATCHES_PER_WEIGHT = 12
FEWEST_IMAGES, MOST_IMAGES = 64, 320
# In multiply-adds over all the images.
MOST_WORK = 700 * 10**9
# Both bound memory, in floats: one activation of all the images, and the patches unfolded at a time.
LARGEST_ACTIVATION = 1 << 27
LARGEST_UNFOLDING = 1 << 25
IMPORTANCE_IMAGES, IMPORTANCE_BATCH = 64, 8

Layer = nn.Conv2d | nn.Linear
MaskRule = Callable[[str, Tensor], Tensor]


def layers_named(model: nn.Module, names: Collection[str]) -> dict[str, Layer]:
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, Layer) and name in names}


def reconstruct(model: nn.Module, layers: Mapping[str, Layer], trainer: PatternLoop, mask: MaskRule) -> None:
    """`prune_layer_by_layer` on as many of the trainer's inputs as time and memory allow."""
    inputs = trainer.calibration(_calibration_image_count(model, trainer.calibration(1)))
    prune_layer_by_layer(model, layers, inputs, mask, trainer.errors)


def _calibration_image_count(model: nn.Module, image: Inputs) -> int:
    outputs, work = zip(*layer_sizes(model, image), strict=True)
    largest = max(*outputs, *(tensor.numel() for tensor in tensors_in(image)))
    return max(1, min(MOST_IMAGES, LARGEST_ACTIVATION // largest, max(FEWEST_IMAGES, MOST_WORK // sum(work))))


def prune_layer_by_layer(
    model: nn.Module,
    layers: Mapping[str, Layer],
    images: Inputs,
    mask: MaskRule,
    errors: OutputErrors = errors_by_channel,
) -> None:
    """Prunes `layers` in place. The first half of one batch runs through dense weights, the second through pruned."""
    importance = _filter_importance(
        model, layers, [tensor[:IMPORTANCE_IMAGES] for tensor in tensors_in(images)], errors
    )
    axes, pruned = _batch_axes(model, layers, images), dict[str, Tensor]()
    weights = _token_weights(model, layers, tensors_in(images), axes)
    progress = iter(track(layers, "pruning layer by layer"))

    def prune_on_arrival(name: str, layer: Layer, args: tuple[Tensor, ...], output: Tensor) -> None:
        if (axis := axes[name]) is None:
            # Both halves share this output, so it stays dense.
            inputs, wanted, pruned_output = args[0], output, output.clone()
        else:
            inputs, (wanted, pruned_output) = args[0].chunk(2, axis)[1], output.chunk(2, axis)
        if name not in pruned:
            next(progress)
            moments = _moments(layer, *_weighted(layer, inputs, wanted, weights.get(name)))
            pruned[name] = _solve(layer, *moments, importance[name], partial(mask, name))
        dense = layer.weight.clone()
        layer.weight.copy_(pruned[name])
        pruned_output.copy_(layer.forward(inputs))
        layer.weight.copy_(dense)

    with ExitStack() as hooks, torch.no_grad():
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(prune_on_arrival, name)))
        model.eval()(*(torch.cat([tensor, tensor]) for tensor in tensors_in(images)))
        next(progress, None)
        for name, weight in pruned.items():
            layers[name].weight.copy_(weight)


def _token_weights(
    model: nn.Module, layers: Mapping[str, Layer], inputs: Sequence[Tensor], axes: Mapping[str, int | None]
) -> dict[str, Tensor]:
    """For the first run of each linear layer."""
    names = {layer: name for name, layer in layers.items() if isinstance(layer, nn.Linear) and axes[name] is not None}
    if not (names and takes_tokens(inputs)):
        return {}
    found: list[dict[nn.Module, Tensor]] = []
    for batch in zip(*(tensor.split(IMPORTANCE_BATCH) for tensor in inputs), strict=True):
        with recorded_outputs(names) as runs:
            outputs = model.eval()(*map(torch.clone, batch))
        weights = zip((layer for layer, _ in runs), token_weights(outputs, runs), strict=True)
        found.append(dict(reversed([*weights])))
    return {
        name: torch.cat([of[layer] for of in found], axes[name] or 0)
        for layer, name in names.items()
        if all(layer in of and of[layer].dim() for of in found)
    }


def _weighted(layer: Layer, inputs: Tensor, wanted: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    if weights is None or weights.shape[:-1] != inputs.shape[:-1]:
        return inputs, wanted
    bias = 0 if layer.bias is None else layer.bias
    return inputs * weights, (wanted - bias) * weights + bias


def _batch_axes(model: nn.Module, layers: Mapping[str, Layer], images: Inputs) -> dict[str, int | None]:
    """A transformer may put its tokens first, and a layer that reads their positions has no batch at all."""
    shapes: dict[str, list[torch.Size]] = {name: [] for name in layers}

    def record(name: str, layer: nn.Module, args: tuple[Tensor, ...]) -> None:
        shapes[name].append(args[0].shape)

    with ExitStack() as hooks, torch.no_grad():
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(record, name)))
        for copies in (1, 2):
            model.eval()(*(torch.cat([tensor[:1]] * copies) for tensor in tensors_in(images)))
    pairs = {name: zip(seen[0], seen[len(seen) // 2], strict=True) for name, seen in shapes.items()}
    return {name: next((axis for axis, (a, b) in enumerate(of) if a != b), None) for name, of in pairs.items()}


def by_channel(layer: Layer, tensor: Tensor) -> Tensor:
    """What a layer takes or gives, by (image, channel, position)."""
    if isinstance(layer, nn.Conv2d):
        return tensor.flatten(2)
    return tensor.reshape(len(tensor), -1, tensor.shape[-1]).transpose(1, 2)


def weight_energies(
    model: nn.Module, layers: Mapping[str, Layer], images: Inputs, errors: OutputErrors
) -> dict[str, Tensor]:
    """The squares of 1x1 layers' weights in the units in which they are pruned, as (filters, channels)."""
    inputs = [tensor[:IMPORTANCE_IMAGES] for tensor in tensors_in(images)]
    powers = {name: layer.weight.new_zeros(layer.weight.shape[1]) for name, layer in layers.items()}

    def add(name: str, layer: Layer, args: tuple[Tensor, ...]) -> None:
        powers[name] += by_channel(layer, args[0].detach()).square().sum((0, 2))

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(add, name)))
        importance = _filter_importance(model, layers, inputs, errors)
    return {
        name: (importance[name][:, None] * layer.weight.detach().flatten(1)).square() * powers[name]
        for name, layer in layers.items()
    }


def _filter_importance(
    model: nn.Module, layers: Mapping[str, Layer], inputs: Sequence[Tensor], errors: OutputErrors
) -> dict[str, Tensor]:
    """How far each filter's output moves the model's, as the root mean square of a random projection's gradient."""
    totals = {name: layer.weight.new_zeros(len(layer.weight)) for name, layer in layers.items()}

    def watch(name: str, layer: Layer, args: object, output: Tensor) -> None:
        def add(gradient: Tensor) -> None:
            totals[name] += by_channel(layer, gradient).square().sum((0, 2))

        output.register_hook(add)

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(watch, name)))
        for batch in zip(*(tensor.split(IMPORTANCE_BATCH) for tensor in inputs), strict=True):
            leaves = [tensor.clone().requires_grad_(tensor.is_floating_point()) for tensor in batch]
            projection = random_projection(errors, model.eval()(*map(torch.clone, leaves)))
            sources = [leaf for leaf in leaves if leaf.requires_grad] or [layer.weight for layer in layers.values()]
            torch.autograd.grad(projection, sources, allow_unused=True)
    return {name: (total / total.mean().clamp_min(1e-30) + 1e-3).sqrt() for name, total in totals.items()}


def _sources(layer: Layer, inputs: Tensor) -> Tensor:
    """The input position that each tap reads for each output position, counted from 1. Padding is 0.

    Found by running the layer's own code on the positions' numbers with one tap set, so that it pads
    and strides as it really does, whatever subclass it is.
    """
    numbers = torch.arange(1, by_channel(layer, inputs[:1]).shape[2] + 1)
    if isinstance(layer, nn.Linear):
        return numbers[None].to(inputs.device)
    count = layer.weight[0, 0].numel()
    taps = {"weight": torch.eye(count).reshape(count, 1, *layer.kernel_size), "bias": torch.zeros(count)}
    probe = copy.copy(layer)
    probe._parameters = {name: nn.Parameter(tensor.double(), requires_grad=False) for name, tensor in taps.items()}
    read = probe.forward(numbers.double().reshape(1, 1, *inputs.shape[2:]))
    return read.reshape(count, -1).long().clamp(0, len(numbers)).to(inputs.device)


def _patches(layer: Layer, inputs: Tensor, sources: Tensor) -> Tensor:
    """What the output positions read, by (image, channel and tap, position)."""
    return (by_channel(layer, inputs)[:, :, sources - 1] * (sources > 0)).flatten(1, 2)


def is_plain(layer: Layer) -> bool:
    """False for layers that transform their weights before use, which would fill the zeros in again."""
    shape = (1, layer.in_channels, 16, 16) if isinstance(layer, nn.Conv2d) else (1, 16, layer.in_features)
    inputs = torch.randn(shape, device=layer.weight.device)
    try:
        with torch.no_grad():
            expected = layer.weight.flatten(1) @ _patches(layer, inputs, _sources(layer, inputs))
            actual = by_channel(layer, layer(inputs) - layer(inputs * 0))
    except (RuntimeError, AttributeError):
        return False
    return isinstance(layer.weight, nn.Parameter) and bool((actual - expected).norm() <= 1e-2 * expected.norm() + 1e-6)


def _moments(layer: Layer, inputs: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The patches' second moments with themselves, and with the wanted outputs."""
    width = layer.weight[0].numel()
    positions = wanted[0].numel() // len(layer.weight)
    taken = min(positions, -(-PATCHES_PER_WEIGHT * max(width, 2048) // len(inputs)))
    gram, cross = inputs.new_zeros(width, width), inputs.new_zeros(len(layer.weight), width)
    sources, at_once = _sources(layer, inputs), max(1, LARGEST_UNFOLDING // (width * positions))
    for batch, target in zip(inputs.split(at_once), wanted.split(at_once), strict=True):
        chosen = torch.randperm(positions, device=inputs.device)[:taken]
        patches = _patches(layer, batch, sources[:, chosen]).transpose(1, 2).reshape(-1, width)
        outputs = by_channel(layer, target)[:, :, chosen].transpose(1, 2).reshape(-1, len(layer.weight))
        gram.addmm_(patches.T, patches)
        cross.addmm_((outputs if layer.bias is None else outputs - layer.bias).T, patches)
    return gram, cross


def _solve(layer: Layer, gram: Tensor, cross: Tensor, importance: Tensor, mask: Callable[[Tensor], Tensor]) -> Tensor:
    # In these units a weight's size says how much it matters.
    scale = (gram.diagonal() + 1e-4 * gram.diagonal().mean()).sqrt().clamp_min(1e-12)
    units = importance[:, None] * scale
    dense = layer.weight.flatten(1) * units
    gram = gram / scale / scale[:, None]
    gram.diagonal().add_(DAMPING)
    cross = cross * importance[:, None] / scale + DAMPING * dense

    def kept(weights: Tensor) -> Tensor:
        return mask(weights.reshape(layer.weight.shape)).flatten(1)

    sparse, multiplier = dense * kept(dense), torch.zeros_like(dense)
    for rho in RHOS:
        factor = torch.linalg.cholesky(gram + rho * torch.eye(len(gram), device=gram.device))
        for _ in range(STEPS_PER_RHO):
            free = torch.cholesky_solve((cross + rho * sparse - multiplier).T, factor).T
            shifted = free + multiplier / rho
            sparse = shifted * kept(shifted)
            multiplier = rho * (shifted - sparse)
    return (_polish(gram, cross, sparse) / units).reshape(layer.weight.shape)


def _polish(gram: Tensor, cross: Tensor, weights: Tensor) -> Tensor:
    """Conjugate gradients on the weights that are not zero, for every filter at once."""
    kept = weights != 0
    direction = residual = (cross - weights @ gram) * kept
    for _ in range(POLISH_STEPS):
        bent = (direction @ gram) * kept
        size = residual.square().sum(1, keepdim=True)
        step = size / (direction * bent).sum(1, keepdim=True).clamp_min(1e-30)
        weights, residual = weights + step * direction, residual - step * bent
        direction = residual + residual.square().sum(1, keepdim=True) / size.clamp_min(1e-30) * direction
    return weights
