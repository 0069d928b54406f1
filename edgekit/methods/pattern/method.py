"""The stages of pattern pruning: ADMM layer by layer, ADMM in training, and retraining with the masks fixed."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression
from edgekit.data.images import load_input
from edgekit.errors import EdgekitError
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern import library
from edgekit.methods.pattern.admm import Admm
from edgekit.methods.pattern.choice import choose_layers
from edgekit.methods.pattern.projection import kernel_budgets, pointwise_budgets, projection_mask
from edgekit.methods.pattern.reconstruction import calibration_image_count, prune_layer_by_layer
from edgekit.options import DEFAULT_RATE, CompressSettings
from edgekit.training.images import Trainer
from edgekit.training.loop import Stage

ADMM_SHARE = 0.3
LEARNING_RATE = 0.0025


class PatternPruning:
    def __init__(self, model: nn.Module, image: Tensor, settings: CompressSettings) -> None:
        if settings.library == "paper" and settings.patterns not in (None, len(library.PAPER_SHAPES)):
            raise EdgekitError(f"the paper's library has four shapes, not {settings.patterns}")
        self._settings = settings
        self._choice = choice = choose_layers(model, image, with_pointwise=settings.sparsity is not None)
        self._budgets = kernel_budgets(choice.patterned, settings.rate or DEFAULT_RATE)
        self._budgets |= pointwise_budgets(choice.pointwise, settings.sparsity or 0)
        self._matched_layers = list(dict.fromkeys([*list(choice.patterned or choice.pointwise)[1:], choice.last]))

    def compress(self, dense: nn.Module, trainer: Trainer) -> tuple[nn.Module, Compression]:
        model = copy.deepcopy(dense)
        layers = {
            name: conv for name, conv in model.named_modules() if isinstance(conv, nn.Conv2d) and name in self._budgets
        }
        weights: dict[str, Tensor] = {name: conv.weight for name, conv in layers.items()}
        patterned = {name: weights[name] for name in self._choice.patterned}
        shapes = self._shapes(list(patterned.values()))
        shape_masks = library.shape_masks(shapes).to(trainer.hardware.device)

        def mask(name: str, weight: Tensor) -> Tensor:
            return projection_mask(weight, shape_masks, self._budgets[name])

        def reconstruct() -> None:
            prune_layer_by_layer(model, layers, _calibration_images(model, trainer), mask)

        trainer.once("layer-wise ADMM", model, reconstruct)
        loss = trainer.distillation(model, dense, self._matched_layers)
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
        pointwise = {name: weights[name] for name in self._choice.pointwise}
        patterns = [library.shape_text(shape) for shape in shapes if patterned]
        return model, measure_compression(model, patterned, pointwise, patterns=patterns, skipped=self._choice.skipped)

    def _shapes(self, weights: Sequence[Tensor]) -> list[library.Shape]:
        count = self._settings.patterns or library.DEFAULT_PATTERNS
        if self._settings.library == "frequent":
            return library.most_frequent_shapes(weights, count)
        if self._settings.library == "random":
            return library.random_shapes(count, self._settings.seed)
        return library.PAPER_SHAPES


def _calibration_images(model: nn.Module, trainer: Trainer) -> Tensor:
    def load(count: int) -> Tensor:
        pixels = [torch.from_numpy(load_input(path, trainer.spec)) for path, _ in trainer.some_samples(count)]
        return trainer.hardware.place_images(torch.stack(pixels).permute(0, 3, 1, 2))

    return load(calibration_image_count(model, load(1)))
