"""Training networks that take turns: each batch is of one level, so its kernels are generated once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from edgekit.core.settings import CompressSettings
from edgekit.tasks.puppet.backbones import Classifier
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.loop import Batch, Loop, Stage, keeping_sizes
from edgekit.training.pixels import Pixels

LEARNING_RATE, LABEL_SMOOTHING = 0.1, 0.2
# For this share of the epochs, images go to any level.
SHARED_EPOCHS = 0.8
NORM_BATCHES = 64


@dataclass(frozen=True)
class LevelTrainer(Loop):
    """`networks` has, for each training image, which of the model's networks it goes to."""

    name: str
    train: Pixels
    networks: Tensor
    augment: bool
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings
    dropout: float = 0

    @cached_property
    def batch_count(self) -> int:
        return len(self._grouped(self.networks, torch.arange(len(self.networks))))

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        model.train()
        count = len(self.networks)
        networks = self.networks[torch.randperm(count)] if epoch < int(SHARED_EPOCHS * stage.epochs) else self.networks
        groups = self._grouped(networks, torch.randperm(count))
        for place in ranks.share(torch.randperm(len(groups)).tolist()):
            network, numbers = groups[place]
            images, truths = self.train.varied(numbers, self.settings.flip) if self.augment else self.train.at(numbers)
            yield self.hardware.place_images(images), truths.to(self.hardware.device), torch.tensor(network)

    def train_model(self, model: Classifier) -> None:
        def loss(images: Tensor, truths: Tensor, network: Tensor) -> Tensor:
            scores = model(images, int(network), dropout=self.dropout)
            return cross_entropy(scores.float(), truths, label_smoothing=LABEL_SMOOTHING)

        model.to(self.hardware.device)
        matrices = model.matrices()
        stage = Stage(self.name, self.settings.epochs, LEARNING_RATE, loss, keeping_sizes(matrices), matrices=matrices)
        self.fit(model, stage)
        self.once(f"{self.name} batch norm", model, lambda: self._measure_norms(model))
        model.eval().cpu()

    def _grouped(self, networks: Tensor, order: Tensor) -> list[tuple[int, Tensor]]:
        """Batches of nearly equal size, none of them a lone leftover."""
        members = {network: order[networks[order] == network] for network in networks.unique().tolist()}
        return [
            (network, batch)
            for network, numbers in members.items()
            for batch in numbers.tensor_split(max(1, len(numbers) // self.settings.batch_size))
        ]

    @torch.no_grad()
    def _measure_norms(self, model: Classifier) -> None:
        """Each level's, on its own images, with its final kernels, and in fp32 as they are exported."""
        model.train().finish_weights()
        groups = self._grouped(self.networks, torch.randperm(len(self.networks)))
        for network in range(len(model.shapes)):
            kernels = model.kernels(network)
            for count, numbers in enumerate([batch for of, batch in groups if of == network][:NORM_BATCHES], 1):
                for norm in model.norms_of(network):
                    norm.momentum = 1 / count
                model(self.hardware.place_images(self.train.at(numbers)[0]), network, kernels)
