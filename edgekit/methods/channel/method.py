"""The stages of channel pruning: choosing, solving the layers that read the channels, removing, and retraining."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import DEFAULT_CHANNELS, CompressSettings
from edgekit.methods.channel.groups import Removal, find_groups, ignored_inputs, remove_channels
from edgekit.methods.channel.widths import choose_removal, narrower_widths
from edgekit.methods.counting import multiply_adds
from edgekit.methods.pattern.reconstruction import layers_named, reconstruct
from edgekit.methods.saliency import measure_saliencies
from edgekit.methods.times import LayerTimes
from edgekit.models.tensors import Inputs, tensors_in
from edgekit.training.loop import PatternLoop, suited_rate


class ChannelPruning:
    def __init__(self, model: nn.Module, example: Inputs, settings: CompressSettings) -> None:
        self._share = settings.channels or settings.sparsity or DEFAULT_CHANNELS
        self._groups = [group for group in find_groups(model, tensors_in(example)) if narrower_widths(group.width)]
        if not self._groups:
            raise EdgekitError("no layer of this model can lose channels: all are too narrow, or have fixed widths")
        self._times = LayerTimes(model, example, settings.for_int8)

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        removal: Removal = trainer.checkpoints.remembered("channels", lambda: self._choose(dense, trainer))
        model, ignored = copy.deepcopy(dense), ignored_inputs(self._groups, removal)
        readers = layers_named(model, ignored)
        masks = {name: _input_mask(layer.weight, ignored[name]) for name, layer in readers.items()}
        if readers:
            trainer.once("solving", model, lambda: reconstruct(model, readers, trainer, lambda name, _: masks[name]))
        kept = {name: mask[0].reshape(mask.shape[1], -1)[:, 0].nonzero()[:, 0] for name, mask in masks.items()}
        remove_channels(model, self._groups, removal)
        trainer.hardware.place_model(model)
        stage = replace(trainer.recovery(model, dense, kept), name="after removing channels")
        trainer.fit(model, replace(stage, learning_rate=suited_rate(stage.learning_rate, model)))
        example, rate = trainer.calibration(1), _size(dense) / _size(model)
        details = {
            "widths": {
                of.name: [of.width, of.width - len(removal[of.name])] for of in self._groups if removal[of.name]
            },
            "multiply_adds_removed": 1 - multiply_adds(model, example) / multiply_adds(dense, example),
        }
        return model, Compression(rate=rate, whole_model_rate=rate, layers={}, details=details)

    def _choose(self, dense: nn.Module, trainer: PatternLoop) -> Removal:
        readers = [reader.name for group in self._groups for reader in group.readers]
        saliencies = {name: of.channels for name, of in measure_saliencies(dense, readers, trainer).items()}
        return choose_removal(self._groups, saliencies, self._times, self._share)


def _input_mask(weight: Tensor, ignored: list[int]) -> Tensor:
    mask = torch.ones_like(weight)
    mask[:, ignored] = 0
    return mask


def _size(model: nn.Module) -> int:
    return sum(tensor.numel() for tensor in model.parameters())
