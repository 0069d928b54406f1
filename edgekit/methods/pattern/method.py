"""The stages of pattern pruning: ADMM layer by layer, ADMM in training, and retraining with the masks fixed."""

import copy
from collections.abc import Mapping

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
from edgekit.methods.pattern.choice import choose_layers
from edgekit.methods.pattern.projection import kernel_budgets, pointwise_budgets, projection_mask
from edgekit.methods.pattern.reconstruction import (
    IMPORTANCE_IMAGES,
    Layer,
    calibration_image_count,
    prune_layer_by_layer,
    weight_energies,
)
from edgekit.models.tensors import Inputs
from edgekit.training.loop import PatternLoop, Stage

ADMM_SHARE = 0.3
LEARNING_RATE = 0.0025


class PatternPruning:
    def __init__(self, model: nn.Module, example: Inputs, settings: CompressSettings, all_kinds: bool = False) -> None:
        """With `all_kinds`, 1x1 layers are taken too, and the caller gives the budgets."""
        if settings.library == "paper" and settings.patterns not in (None, len(library.PAPER_SHAPES)):
            raise EdgekitError(f"the paper's library has four shapes, not {settings.patterns}")
        self._settings = settings
        self.choice = choice = choose_layers(model, example, all_kinds or settings.sparsity is not None)
        self._example, self.block = example, (settings.block or 1) if choice.pointwise else 1
        if settings.sparsity and not choice.pointwise:
            say("--sparsity changes nothing, as no 1x1 or linear layer of this model would gain")
        self._budgets = kernel_budgets(choice.patterned, settings.rate or DEFAULT_RATE)
        self._budgets |= pointwise_budgets(choice.pointwise, settings.sparsity or 0)
        self._matched_layers = list(dict.fromkeys([*list(choice.patterned or choice.pointwise)[1:], choice.last]))

    def weights_of(self, model: nn.Module) -> dict[str, Tensor]:
        return {name: conv.weight for name, conv in self._layers_of(model).items()}

    def shape_masks(self, model: nn.Module) -> Tensor:
        return library.shape_masks(self._shapes(model)).to(next(model.parameters()).device)

    @torch.no_grad()
    def projected(self, dense: nn.Module, budgets: Mapping[str, int] | None = None) -> nn.Module:
        """A copy with the zeros alone, which is as fast as a trained one and far less accurate."""
        model, shape_masks = copy.deepcopy(dense), self.shape_masks(dense)
        for name, weight in self.weights_of(model).items():
            weight.mul_(projection_mask(weight, shape_masks, (budgets or self._budgets)[name], self.block))
        return model

    def reordered(self, dense: nn.Module, trainer: PatternLoop, budgets: Mapping[str, int]) -> nn.Module:
        """A copy that computes the same, with its channels in an order that makes good blocks."""
        model = copy.deepcopy(dense)
        sparsities = {name: 1 - budgets[name] / count for name, count in self.choice.pointwise.items()}
        layers = {name: conv for name, conv in self._layers_of(model).items() if sparsities.get(name)}

        def reorder() -> None:
            energies = weight_energies(model, layers, trainer.calibration(IMPORTANCE_IMAGES))
            readers = {f"{name}.weight": Reader(energies[name], sparsities[name]) for name in layers}
            reorder_for(model, self._example, readers, self.block)

        if layers:
            trainer.once("reordering", model, reorder)
        return model

    def compress(
        self, dense: nn.Module, trainer: PatternLoop, budgets: Mapping[str, int] | None = None
    ) -> tuple[nn.Module, Compression]:
        if self.block > 1:
            # The teacher is reordered too, since its features are matched channel by channel.
            dense = self.reordered(dense, trainer, budgets or self._budgets)
        model = copy.deepcopy(dense)
        weights, shape_masks = self.weights_of(model), self.shape_masks(dense)

        def mask(name: str, weight: Tensor) -> Tensor:
            return projection_mask(weight, shape_masks, (budgets or self._budgets)[name], self.block)

        def reconstruct() -> None:
            inputs = trainer.calibration(calibration_image_count(model, trainer.calibration(1)))
            prune_layer_by_layer(model, self._layers_of(model), inputs, mask)

        trainer.once("layer-wise ADMM", model, reconstruct)
        loss = trainer.matching_loss(model, dense, self._matched_layers)
        admm_epochs = int(ADMM_SHARE * self._settings.epochs)
        if admm_epochs:
            admm = Admm(weights, mask)
            trainer.fit(model, Stage("ADMM", admm_epochs, LEARNING_RATE, loss, admm.step, admm.state(), anneal=False))
        masks = {name: mask(name, weight.detach()) for name, weight in weights.items()}

        def apply_masks(done: float) -> None:
            for name, weight in weights.items():
                weight.detach().mul_(masks[name])

        apply_masks(0)
        trainer.fit(model, Stage("retraining", self._settings.epochs - admm_epochs, LEARNING_RATE, loss, apply_masks))
        patterned, pointwise = (
            {name: weights[name] for name in group} for group in (self.choice.patterned, self.choice.pointwise)
        )
        patterns = [library.shape_text(shape) for shape in self._shapes(dense) if patterned]
        compression = measure_compression(model, patterned, pointwise, patterns=patterns, skipped=self.choice.skipped)
        return model, compression.model_copy(update={"block": self.block})

    def _layers_of(self, model: nn.Module) -> dict[str, Layer]:
        return {name: of for name, of in model.named_modules() if isinstance(of, Layer) and name in self._budgets}

    def _shapes(self, model: nn.Module) -> list[library.Shape]:
        count = self._settings.patterns or library.DEFAULT_PATTERNS
        if self._settings.library == "frequent":
            return library.most_frequent_shapes([self.weights_of(model)[name] for name in self.choice.patterned], count)
        if self._settings.library == "random":
            return library.random_shapes(count, self._settings.seed)
        return library.PAPER_SHAPES
