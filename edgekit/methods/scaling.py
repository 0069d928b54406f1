"""A smaller input. The model shrinks its images itself, so that an app feeds every file alike."""

import copy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.bundle.manifest import Compression
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.settings import CompressSettings
from edgekit.models.tensors import Inputs, is_image, tensors_in
from edgekit.training.loop import PatternLoop, Stage

LEARNING_RATE = 0.0025
# A model of patches takes only some sizes.
SIDE_STEPS = (8, 16, 32)


class InputScaling:
    def __init__(self, model: nn.Module, example: Inputs, settings: CompressSettings) -> None:
        assert settings.input_scale
        image, *others = tensors_in(example)
        if others or not is_image(image):
            raise EdgekitError("--input-scale is for a model that takes one image")
        problems = []
        for step in SIDE_STEPS:
            self.size = [_smaller(side, settings.input_scale, step) for side in image.shape[2:]]
            try:
                self._check(model, image)
            except EdgekitError as error:
                problems.append(error)
            else:
                return
        raise problems[0]

    def _check(self, model: nn.Module, image: Tensor) -> None:
        if self.size[0] == image.shape[2]:
            raise EdgekitError(f"images of {image.shape[2]}x{image.shape[3]} are too small for --input-scale")
        with explained(f"the model cannot take images of {self.size[0]}x{self.size[1]}"), torch.no_grad():
            usual, scaled = (tensors_in(each.eval()(image.clone())) for each in (model, self.scaled(model)))
        if [output.shape for output in usual] != [output.shape for output in scaled]:
            raise EdgekitError("--input-scale is for a model whose outputs keep their shape, such as a classifier")

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        model = self.scaled(dense)
        loss = trainer.matching_loss(model, dense, [])
        trainer.fit(
            model, Stage("on smaller inputs", trainer.settings.epochs, LEARNING_RATE, loss, needs_full_size=True)
        )
        return model, Compression(rate=1, whole_model_rate=1, layers={}, details={"inner_size": self.size})

    def scaled(self, dense: nn.Module) -> nn.Module:
        """With a hook, its layers keep their names."""
        model = copy.deepcopy(dense)
        model.register_forward_pre_hook(partial(_shrink, self.size))
        return model


def _smaller(side: int, scale: float, step: int) -> int:
    return step * min(max(1, round(side * scale / step)), (side - 1) // step) or side


def _shrink(size: list[int], model: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
    """Training's crops may be smaller already."""
    (images,) = args
    return functional.interpolate(images, size, mode="bilinear") if images.shape[2] > size[0] else images
