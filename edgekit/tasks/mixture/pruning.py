"""Zeros in a trained mixture's weights: patterns in its 3x3 convolutions, and any shape in its blocks."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CompressSettings
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern import library
from edgekit.methods.pattern.admm import Admm
from edgekit.methods.pattern.choice import why_no_gain
from edgekit.methods.pattern.method import pattern_shapes
from edgekit.methods.pattern.projection import kernel_budgets, pointwise_budgets, projection_mask
from edgekit.tasks.mixture.network import Convolution, Mixture
from edgekit.tasks.mixture.training import MixtureTrainer

# Pruning adds this share of the epochs, and ADMM takes this share of those.
MORE_EPOCHS, ADMM_SHARE = 0.25, 0.4


class MixturePruning:
    def __init__(self, model: Mixture, settings: CompressSettings) -> None:
        self._settings, self._block, self._budgets = settings, settings.block or 1, dict[str, int]()
        self._shapes = list[library.Shape]()
        if settings.rate:
            kernels = {name: weight.shape[:2].numel() for name, weight in _patterned(model)}
            self._budgets |= kernel_budgets(kernels, settings.rate)
        if settings.sparsity:
            if not (weights := {name: weight.numel() for name, weight in _pointwise(model)}):
                raise EdgekitError("this mixture's blocks are too small to gain from --sparsity; leave it out")
            self._budgets |= pointwise_budgets(weights, settings.sparsity)

    def compress(self, dense: Mixture, trainer: MixtureTrainer) -> Mixture:
        """`dense` trains for just as long as its pruned copy."""
        model, epochs = copy.deepcopy(dense), math.ceil(MORE_EPOCHS * self._settings.epochs)
        weights, admm_epochs = self._weights(model), int(ADMM_SHARE * epochs)
        self._shapes = pattern_shapes(self._settings, [of for _, of in _patterned(dense)])
        shapes = library.shape_masks(self._shapes)

        def mask(name: str, weight: Tensor) -> Tensor:
            return projection_mask(weight, shapes.to(weight.device), self._budgets[name], self._block)

        admm = Admm(weights, mask)
        trainer.train_further(model, "ADMM", admm_epochs, after_step=admm.step, state=admm.state(), anneal=False)
        masks = {name: mask(name, weight) for name, weight in weights.items()}

        def apply_masks(done: float) -> None:
            for name, weight in weights.items():
                weight.mul_(masks[name])

        apply_masks(0)
        trainer.train_further(model, "retraining", epochs - admm_epochs, after_step=apply_masks)
        trainer.train_further(dense, "baseline", epochs)
        for name, of in {"pruned": model, "baseline": dense}.items():
            trainer.measure_norms(of, f"{name} batch norm")
        return model

    def compression(self, model: Mixture) -> Compression:
        patterned, pointwise = (
            {name: weight for name, weight in found(model) if name in self._budgets}
            for found in (_patterned, _pointwise)
        )
        patterns = [library.shape_text(shape) for shape in self._shapes if patterned]
        return measure_compression(model, patterned, pointwise, patterns=patterns, skipped={}).model_copy(
            update={"block": self._block}
        )

    def _weights(self, model: Mixture) -> dict[str, Tensor]:
        return {name: weight for name, weight in (*_patterned(model), *_pointwise(model)) if name in self._budgets}


def _patterned(model: Mixture) -> Iterator[tuple[str, Tensor]]:
    """Views of the weights, by the exported layers' names. The last node's squeeze never runs."""
    unpruned = model.stem[0], model.node(model.whole.end).squeeze
    for name, layer in model.named_modules():
        if isinstance(layer, Convolution) and layer not in unpruned:
            yield name, layer.kernels().detach()


def _pointwise(model: Mixture) -> Iterator[tuple[str, Tensor]]:
    """Each block has a budget of its own, since a small point may rest on one that the whole mixture hardly needs."""
    grid = model.grid
    for target, sources in model.whole.sources.items():
        widths = [grid.feature_channels(source) for source in sources]
        for source, weight in zip(sources, model.node(target).blocks.detach().split(widths, 1), strict=True):
            layer = nn.Linear(weight.shape[1], len(weight), device=torch.device("meta"))
            if not why_no_gain(layer, grid.pixels(grid.block_scale(source, target))):
                yield f"nodes.{target}.from{source}", weight[..., None, None]
