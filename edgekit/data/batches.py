"""Batches of images for PyTorch, streamed from disk."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import RandomResizedCrop

from edgekit.bundle.manifest import InputSpec
from edgekit.data.folders import Sample
from edgekit.data.images import fitted, load_input, normalise, read_image

Batches = DataLoader[tuple[Tensor, int]]


@dataclass(frozen=True)
class Augmentation:
    """A random crop of at least `least_area` of the image, scaled to `size` (height, width)."""

    size: tuple[int, int]
    least_area: float
    flip: bool

    def __call__(self, image: Image.Image, spec: InputSpec) -> Image.Image:
        aspect = image.width / image.height if spec.stretch or spec.letterbox else self.size[1] / self.size[0]
        top, left, height, width = RandomResizedCrop.get_params(
            image, [self.least_area, 1.0], [aspect * 3 / 4, aspect * 4 / 3]
        )
        image = image.crop((left, top, left + width, top + height))
        if self.flip and torch.rand(()) < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return fitted(image, spec.model_copy(update={"size": self.size, "stretch": not spec.letterbox}))


@dataclass(frozen=True)
class _Images(Dataset[tuple[Tensor, int]]):
    samples: Sequence[Sample]
    spec: InputSpec
    crops: Sequence[Augmentation] = ()

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        path, label = self.samples[index]
        pixels = (
            normalise(self.crops[index](read_image(path), self.spec), self.spec)
            if self.crops
            else load_input(path, self.spec)
        )
        return torch.from_numpy(pixels).permute(2, 0, 1), label


def training_batches(
    samples: Sequence[Sample],
    spec: InputSpec,
    batch_size: int,
    crops: Sequence[Augmentation],
    device: torch.device,
    share: Callable[[Sequence[list[int]]], list[list[int]]] = list,
) -> Batches:
    """One batch of shuffled samples for each of `crops`, of which `share` picks those to load."""
    shuffled = [samples[index] for index in shuffled_numbers(len(samples), len(crops) * batch_size).tolist()]
    images = _Images(shuffled, spec, [crop for crop in crops for _ in range(batch_size)])
    batches = share(torch.arange(len(shuffled)).view(-1, batch_size).tolist())
    return DataLoader(images, batch_sampler=batches, num_workers=_workers(device))


def shuffled_numbers(count: int, length: int) -> Tensor:
    """None comes again until all have come."""
    return torch.cat([torch.randperm(count) for _ in range(0, length, count)])[:length]


def scoring_batches(samples: Sequence[Sample], spec: InputSpec, batch_size: int, device: torch.device) -> Batches:
    return DataLoader(_Images(samples, spec), batch_size, num_workers=_workers(device))


def _workers(device: torch.device) -> int:
    # When the CPU trains, its cores are busy already.
    return min(8, (os.cpu_count() or 1) - 1) if device.type == "cuda" else 0
