"""The stages of pattern pruning: ADMM layer by layer, ADMM in training, and retraining with the masks fixed."""

import copy
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_RATE, CompressSettings
from edgekit.methods.blocks.grouping import Reader
from edgekit.methods.blocks.reordering import reorder_for
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern import library
from edgekit.methods.pattern.admm import Admm
from edgekit.methods.pattern.budgets import budgets_for, kept_shares
from edgekit.methods.pattern.choice import choose_layers
from edgekit.methods.pattern.projection import kernel_budgets, pointwise_budgets, projection_mask
from edgekit.methods.pattern.reconstruction import (
    IMPORTANCE_IMAGES,
    layers_named,
    reconstruct,
    weight_energies,
)
from edgekit.methods.saliency import measure_saliencies
from edgekit.methods.times import LayerTimes
from edgekit.models.tensors import Inputs
from edgekit.training.loop import PatternLoop, Stage, suited_rate

ADMM_SHARE = 0.3
LEARNING_RATE = 0.0025


class PatternPruning:
    def __init__(self, model: nn.Module, example: Inputs, settings: CompressSettings) -> None:
        if settings.library == "paper" and settings.patterns not in (None, len(library.PAPER_SHAPES)):
            raise EdgekitError(f"the paper's library has four shapes, not {settings.patterns}")
        self._settings = settings
        self.choice = choice = choose_layers(model, example, bool(settings.sparsity or settings.speed_up))
        self._example, self.block = example, (settings.block or 1) if choice.pointwise else 1
        if settings.sparsity and not choice.pointwise:
            say("--sparsity changes nothing, as no 1x1 or linear layer of this model would gain")
        self._fixed_budgets: dict[str, int] = {}
        if settings.rate or not settings.speed_up:
            self._fixed_budgets |= kernel_budgets(choice.patterned, settings.rate or DEFAULT_RATE)
        if settings.sparsity:
            self._fixed_budgets |= pointwise_budgets(choice.pointwise, settings.sparsity)
        self._times = LayerTimes(model, example, settings.for_int8, self.block)
        self._matched_layers = list(dict.fromkeys([*list(choice.patterned or choice.pointwise)[1:], choice.last]))

    @torch.no_grad()
    def projected(self, dense: nn.Module) -> nn.Module:
        """A copy with the zeros of the rate and the sparsity alone. It is as fast as a trained one."""
        model, shape_masks = copy.deepcopy(dense), self._shape_masks(dense)
        for name, layer in layers_named(model, self._fixed_budgets).items():
            layer.weight.mul_(projection_mask(layer.weight, shape_masks, self._fixed_budgets[name], self.block))
        return model

    def reordered(self, dense: nn.Module, trainer: PatternLoop, budgets: Mapping[str, int]) -> nn.Module:
        """A copy that computes the same, with its channels in an order that makes good blocks."""
        model = copy.deepcopy(dense)
        sparsities = {name: 1 - budgets.get(name, count) / count for name, count in self.choice.pointwise.items()}
        layers = layers_named(model, [name for name, share in sparsities.items() if share])

        def reorder() -> None:
            energies = weight_energies(model, layers, trainer.calibration(IMPORTANCE_IMAGES), trainer.errors)
            readers = {f"{name}.weight": Reader(energies[name], sparsities[name]) for name in layers}
            reorder_for(model, self._example, readers, self.block)

        if layers:
            trainer.once("reordering", model, reorder)
        return model

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        budgets = self._budgets(dense, trainer)
        if self.block > 1:
            # The teacher is reordered too, since its features are matched channel by channel.
            dense = self.reordered(dense, trainer, budgets)
        model, shape_masks = copy.deepcopy(dense), self._shape_masks(dense)
        layers = layers_named(model, budgets)
        weights: dict[str, Tensor] = {name: layer.weight for name, layer in layers.items()}
        if not layers:
            return model, self._compression(model, dense, budgets)

        def mask(name: str, weight: Tensor) -> Tensor:
            return projection_mask(weight, shape_masks, budgets[name], self.block)

        trainer.once("layer-wise ADMM", model, lambda: reconstruct(model, layers, trainer, mask))
        loss, epochs = trainer.matching_loss(model, dense, self._matched_layers), trainer.settings.epochs
        rate = suited_rate(LEARNING_RATE, model)
        if admm_epochs := int(ADMM_SHARE * epochs):
            admm = Admm(weights, mask)
            trainer.fit(model, Stage("ADMM", admm_epochs, rate, loss, admm.step, admm.state(), anneal=False))
        masks = {name: mask(name, weight.detach()) for name, weight in weights.items()}

        def apply_masks(done: float) -> None:
            for name, weight in weights.items():
                weight.detach().mul_(masks[name])

        apply_masks(0)
        trainer.fit(model, Stage("retraining", epochs - admm_epochs, rate, loss, apply_masks))
        return model, self._compression(model, dense, budgets)

    def _budgets(self, dense: nn.Module, trainer: PatternLoop) -> dict[str, int]:
        """How many kernels each pruned layer keeps."""
        fixed, speed_up = self._fixed_budgets, self._settings.speed_up
        if not speed_up or not (names := [name for name in self.choice.kernels if name not in fixed]):
            return fixed

        def share_out() -> dict[str, int]:
            saliencies = {name: of.weights for name, of in measure_saliencies(dense, names, trainer).items()}
            shares = kept_shares(self.choice.patterned, self.choice.pointwise, fixed)
            return budgets_for(speed_up, saliencies, self._times, self._shape_masks(dense), self.block, shares)

        return fixed | dict(trainer.checkpoints.remembered("budgets", share_out))

    def _compression(self, model: nn.Module, dense: nn.Module, budgets: Mapping[str, int]) -> Compression:
        patterned, pointwise = (
            {name: model.get_parameter(f"{name}.weight") for name in group if name in budgets}
            for group in (self.choice.patterned, self.choice.pointwise)
        )
        compression = measure_compression(
            model,
            patterned,
            pointwise,
            patterns=[library.shape_text(shape) for shape in self._shapes(dense) if patterned],
            skipped=self.choice.skipped,
        )
        return compression.model_copy(update={"block": self.block})

    def _shape_masks(self, model: nn.Module) -> Tensor:
        return library.shape_masks(self._shapes(model)).to(next(model.parameters()).device)

    def _shapes(self, model: nn.Module) -> list[library.Shape]:
        return pattern_shapes(self._settings, [model.get_parameter(f"{name}.weight") for name in self.choice.patterned])


def pattern_shapes(settings: CompressSettings, weights: Iterable[Tensor]) -> list[library.Shape]:
    count = settings.patterns or library.DEFAULT_PATTERNS
    if settings.library == "frequent":
        return library.most_frequent_shapes(weights, count)
    if settings.library == "random":
        return library.random_shapes(count, settings.seed)
    return library.PAPER_SHAPES
