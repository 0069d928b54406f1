"""VGG-16's thirteen convolutions and a pooled head at 224x224, pruned eight times, from random weights."""

import copy
from pathlib import Path

import click
import torch
from deploy_speed import print_speed
from torch import nn

from edgekit.bundle.folder import publish, staging_folder
from edgekit.bundle.manifest import Compression, Manifest
from edgekit.export.files import write_model_files
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern.library import PAPER_SHAPES, most_frequent_shapes, shape_masks
from edgekit.methods.pattern.method import DEFAULT_PATTERNS
from edgekit.methods.pattern.projection import kernel_budgets, projection_mask
from edgekit.models.builtin import VGG16_STAGES, vgg
from edgekit.models.loading import IMAGENET

RATE = 8


@torch.no_grad()
def dense_and_pruned(library: str) -> tuple[nn.Module, nn.Module, Compression]:
    dense = vgg(VGG16_STAGES)
    for layer in dense.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    pruned = copy.deepcopy(dense)
    weights = dict([(name, conv.weight) for name, conv in pruned.named_modules() if isinstance(conv, nn.Conv2d)][1:])
    shapes = PAPER_SHAPES if library == "paper" else most_frequent_shapes(weights.values(), DEFAULT_PATTERNS)
    for name, kept in kernel_budgets({name: weight.numel() // 9 for name, weight in weights.items()}, RATE).items():
        weight, norm = weights[name], weights[name].norm()
        weight *= projection_mask(weight, shape_masks(shapes), kept)
        # Without this the signal would fade, and the check of outputs would see only the head's bias.
        weight *= norm / weight.norm()
    return dense, pruned, measure_compression(pruned, weights)


@click.command(help=__doc__)
@click.argument("bundle", type=Path)
@click.option("--library", type=click.Choice(["frequent", "paper"]), default="frequent")
def main(bundle: Path, library: str) -> None:
    torch.manual_seed(0)
    dense, pruned, compression = dense_and_pruned(library)
    with staging_folder(bundle) as staged:
        write_model_files(staged, dense, pruned, torch.randn(1, *IMAGENET.size, 3).numpy())
        publish(
            staged, Manifest(method="pattern", input=IMAGENET, labels=[*"0123456789"], compression=compression), bundle
        )
    click.echo(f"pruned {compression.rate:.2f}x")
    print_speed(bundle)


if __name__ == "__main__":
    main()
