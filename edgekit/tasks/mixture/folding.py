"""A mixture's networks as plain layers, with batch norm and the mixing weights folded into their convolutions."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edgekit.bundle.graph import CONFIDENCE, IMAGE, SCORES
from edgekit.export.layers import Layers
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.network import Convolution, Mixture, mixing_weights

Exact = NDArray[np.float64]

# A block that weighs less is stored as if it weighed this, so that its weights stay in the range of fp16.
_LEAST_FOLDED_WEIGHT = 1e-3
# Too little to show in the scores, and enough that the running sum can be divided by it.
_LEAST_WEIGHT = 1e-6


def alone(model: Mixture, network: Network) -> Layers:
    return _Folding(model, network, shares=False).whole()


def for_int8(model: Mixture, network: Network) -> Layers:
    """A channel that is always zero is normalised by a factor of hundreds, which would use up the int8 range of every
    filter that reads it. So here the filter that writes a channel scales it.
    """
    return _Folding(model, network, shares=False, equalises=True).whole().for_int8()


def sharing(model: Mixture, network: Network) -> Layers:
    """With the whole mixture's weights. A multiplication makes up for the blocks that are gone."""
    return _Folding(model, network, shares=True).whole()


def stages(model: Mixture) -> list[Layers]:
    """The whole mixture, cut at its exits."""
    return [_Folding(model, model.whole, shares=True).stage(end) for end in model.grid.exits]


def _exact(tensor: Tensor | None) -> Exact:
    assert tensor is not None
    return tensor.detach().cpu().double().numpy()


def _affine(norm: nn.Module) -> tuple[Exact, Exact]:
    assert isinstance(norm, nn.BatchNorm2d)
    scale = (_exact(norm.weight) if norm.affine else 1) / np.sqrt(_exact(norm.running_var) + norm.eps)
    return scale, (_exact(norm.bias) if norm.affine else 0) - scale * _exact(norm.running_mean)


def _features_name(node: int) -> str:
    return f"features{node}"


class _Folding:
    """The blocks that read features normalise them. With `equalises`, features come scaled, and only need centring."""

    def __init__(self, model: Mixture, network: Network, shares: bool, equalises: bool = False) -> None:
        self._model, self._grid, self._network, self._layers = model, model.grid, network, Layers()
        probabilities = torch.from_numpy(_exact(model.probabilities()))
        self._weights, of_whole = (mixing_weights(probabilities, of).numpy() for of in (network, model.whole))
        self._stored = np.maximum(of_whole, _LEAST_FOLDED_WEIGHT) if shares else self._weights
        if shares:
            self._weights = np.maximum(self._weights, _LEAST_WEIGHT)
        self._equalises = equalises
        self._features: dict[tuple[int, int], int] = {}

    def whole(self) -> Layers:
        self._stem()
        self._head(self._network.end, self._nodes(self._network.sources))
        return self._layers

    def stage(self, end: int) -> Layers:
        grid, layers, first = self._grid, self._layers, end - self._grid.scales + 1
        if first == 1:
            self._stem()
        for node in range(first if first > 1 else 0):
            sides = (side >> grid.halvings + grid.scale(node) for side in grid.size)
            given = layers.input(_features_name(node), (*sides, grid.feature_channels(node)))
            self._features[node, grid.scale(node)] = given
        scores = self._head(end, self._nodes(range(first, end + 1)))
        if end != self._network.end:
            layers.outputs[CONFIDENCE] = layers.confidence(f"heads.{end}", scores)
            for node in range(first if first > 1 else 0, end + 1):
                layers.outputs[_features_name(node)] = self._features[node, grid.scale(node)]
        return layers

    def _stem(self) -> None:
        result = self._layers.input(IMAGE, (*self._grid.size, 3))
        for number, convolution in enumerate(self._model.stem):
            assert isinstance(convolution, Convolution)
            (scale, shift), stride = _affine(self._model.stem_norms[number]), convolution.stride
            if convolution is self._model.stem[-1]:
                scale, shift = (of * self._written_scale(0) for of in (scale, shift))
            weights = _exact(convolution.kernels()) * scale[:, None, None, None]
            result = self._layers.relu(self._layers.weighted(f"stem.{number}", result, weights, shift, stride))
        self._features[0, 0] = result

    def _nodes(self, numbers: Iterable[int]) -> int:
        """Returns the last one's activations."""
        for number in numbers:
            activations, squeeze = self._layers.relu(self._sum_blocks(number)), self._model.node(number).squeeze
            if number != self._network.end:
                weights = _exact(squeeze.kernels()) * self._written_scale(number)[:, None, None, None]
                squeezed = self._layers.weighted(
                    f"nodes.{number}.squeeze", activations, weights, np.zeros(len(weights))
                )
                self._features[number, self._grid.scale(number)] = self._layers.relu(squeezed)
        return activations

    def _head(self, end: int, activations: int) -> int:
        """Returns the scores before they are enlarged."""
        name, layers = f"heads.{end}", self._layers
        weights, bias = (_exact(self._model.get_parameter(f"{name}.{kind}")) for kind in ("weight", "bias"))
        if not self._grid.segments:
            layers.outputs[SCORES] = layers.weighted(
                name, layers.mean(f"{name}.mean", activations), weights[..., 0, 0], bias
            )
            return layers.outputs[SCORES]
        scores = layers.weighted(name, activations, weights, bias)
        layers.outputs[SCORES] = layers.resize(f"{name}.enlarge", scores, 1 << self._grid.halvings)
        return scores

    def _feature_norm(self, node: int) -> tuple[Exact, Exact]:
        return _affine((self._model.node(node) if node else self._model).feature_norm)

    def _written_scale(self, node: int) -> Exact:
        """It is positive, so it passes through the ReLU."""
        spreads, _ = self._feature_norm(node)
        return spreads if self._equalises else np.ones_like(spreads)

    def _at(self, source: int, scale: int) -> int:
        if (source, scale) not in self._features:
            finer = self._at(source, scale - 1)
            self._features[source, scale] = self._layers.resize(f"nodes.{source}.pool", finer, 0.5)
        return self._features[source, scale]

    def _sum_blocks(self, target: int) -> int:
        """The running sum is the true one over `factor`, which changes only across a block that is gone."""
        grid, layers, node = self._grid, self._layers, self._model.node(target)
        sources = sorted(self._network.sources[target], key=lambda source: -grid.block_scale(source, target))
        (gains, bias), blocks = _affine(node.norm), _exact(node.blocks)
        total, scale, factor = None, grid.block_scale(sources[0], target), 1.0

        def enlarged(partial: int, steps: int) -> int:
            for _ in range(steps):
                partial = layers.resize(f"nodes.{target}.enlarge", partial, 2)
            return partial

        for source in sources:
            name, own_scale = f"nodes.{target}.from{source}", grid.block_scale(source, target)
            own_factor = self._weights[source, target] / self._stored[source, target]
            spreads, centres = self._feature_norm(source)
            spreads = spreads / self._written_scale(source)
            weights = gains[:, None] * blocks[:, node.columns([source]).cpu().numpy()]
            bias = bias + self._weights[source, target] * weights @ centres
            folded = (weights * spreads * self._stored[source, target])[..., None, None]
            own_bias = bias / own_factor if source == sources[-1] else np.zeros_like(bias)
            if total is not None:
                total = enlarged(layers.scale(name, total, factor / own_factor), scale - own_scale)
            part = layers.weighted(name, self._at(source, own_scale), folded, own_bias)
            total, scale, factor = part if total is None else layers.add(name, total, part), own_scale, own_factor
        assert total is not None
        return enlarged(layers.scale(name, total, factor), scale - grid.scale(target))
