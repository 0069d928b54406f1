"""What each part of Puppet-CNN adds on CIFAR-10, under the paper's protocol. Scores are PyTorch's, in fp32."""

from pathlib import Path
from typing import Any, NamedTuple

import click
import torch
from paper_split import link_paper_split
from torch import Tensor

from edgekit.bundle.manifest import InputSpec
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import read_splits
from edgekit.tasks.puppet.backbones import Classifier, Conventional
from edgekit.tasks.puppet.complexity import Entropy, Judge
from edgekit.tasks.puppet.compress import calibrate, measure_all
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.settings import PUPPET_DEFAULTS, PuppetSettings
from edgekit.tasks.puppet.training import LevelTrainer
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import best_hardware
from edgekit.training.job import FROM_SCRATCH_NORMALISATION
from edgekit.training.pixels import Pixels, decode

SPEC = InputSpec(size=(32, 32), **FROM_SCRATCH_NORMALISATION)
NEITHER = {"adapt_parameters": False, "adapt_depth": False}


class Variant(NamedTuple):
    options: dict[str, Any]
    is_generated: bool = True
    is_shuffled: bool = False


VARIANTS = {
    "fixed": Variant(NEITHER, is_generated=False),
    "generated": Variant(NEITHER),
    "parameters": Variant({"adapt_depth": False}),
    "depth": Variant({"adapt_parameters": False}),
    "both": Variant({}),
    "shuffled": Variant({}, is_shuffled=True),
}


@torch.no_grad()
def top1(model: Classifier, pixels: Pixels, networks: Tensor) -> float:
    right = 0
    for network in range(len(model.shapes)):
        for numbers in torch.where(networks == network)[0].split(500):
            images, truths = pixels.at(numbers)
            right += (model(images, network).argmax(1) == truths).sum().item()
    return right / len(networks)


def train_and_score(
    variant: Variant, width: int, settings: CompressSettings, data: list[Pixels], checkpoints: Path
) -> list[float]:
    """`data` has the training images first. Returns the top-1 on each of the others."""
    torch.manual_seed(settings.seed)
    options, judge = (
        PuppetSettings(**{"width": width, "augment": False} | variant.options),
        Judge(Entropy(SPEC.size), SPEC),
    )
    puppet = Puppet(options, 10)
    model = puppet if variant.is_generated else Conventional(puppet.shapes[0], 10)
    complexities = [calibrate(judge, data[0], len(puppet.levels)), *(measure_all(judge, of) for of in data[1:])]
    if variant.is_shuffled:
        complexities = [values[torch.randperm(len(values))] for values in complexities]
    networks = [judge.levels_of(values).long() - 1 for values in complexities]
    saved = Checkpoints(checkpoints, settings.model_dump() | options.model_dump(), resume=True)
    LevelTrainer("training", data[0], networks[0], options.augment, best_hardware(), saved, settings).train_model(model)
    return [top1(model, *of) for of in zip(data[1:], networks[1:], strict=True)]


@click.command(help=__doc__)
@click.argument("cifar", type=Path)
@click.argument("folder", type=Path)
@click.option("--width", default=128)
@click.option("--epochs", default=16)
@click.option("--seed", "seeds", type=int, multiple=True, default=[0])
@click.option("--variant", "names", type=click.Choice(list(VARIANTS)), multiple=True, default=list(VARIANTS))
def main(cifar: Path, folder: Path, width: int, epochs: int, seeds: list[int], names: list[str]) -> None:
    splits = read_splits(link_paper_split(cifar, folder / "data"))
    data = [decode(split.samples, None, SPEC, folder) for split in splits.by_role().values()]
    for seed in seeds:
        settings = CompressSettings(epochs=epochs, batch_size=PUPPET_DEFAULTS["batch_size"], seed=seed)
        for name in names:
            validation, test = train_and_score(VARIANTS[name], width, settings, data, folder / f"{name}-{seed}")
            click.echo(f"{name}, seed {seed}: validation {validation:.1%}, test {test:.1%}")


if __name__ == "__main__":
    main()
