"""One whole run of Puppet-CNN on CIFAR-10, the runner against PyTorch, and latency.

Beside it is the plain way to a file of that size: the conventional CNN, pruned and in int8.
"""

import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from paper_split import link_paper_split

import edgekit
from edgekit.bundle.folder import DENSE_ONNX, MODEL_INT8, MODEL_TFLITE, Bundle, open_bundle
from edgekit.data.folders import read_splits
from edgekit.data.images import load_input
from edgekit.deployment.devices.host import Host
from edgekit.deployment.report.terminal import format_report
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.bundles import load_puppet
from edgekit.tasks.puppet.complexity import Entropy, Judge
from edgekit.tasks.table import format_bundle

SHARE_FOR_WEIGHTS, LEAST_STORED_SPARSELY = 0.85, 3.5


@torch.no_grad()
def compare_runner(bundle: Bundle, data: Path) -> str:
    model, spec, samples = load_puppet(bundle), bundle.manifest.input, read_splits(data).report.samples
    judge, kernels = Judge(Entropy(spec.size), spec), [model.kernels(network) for network in range(len(model.levels))]
    judge.thresholds = torch.tensor([level.above for level in bundle.manifest.puppet.levels[1:]])
    agreeing, worst = 0, 0.0
    with Host().start_litert(bundle.file(MODEL_TFLITE), 1, {}, level="auto") as engine:
        for path, _ in samples:
            image = load_input(path, spec)[None]
            scores, level = engine.run(image), engine.level()
            given = to_channel_first(torch.from_numpy(image))
            agreeing += judge(given)["level"].item() == level
            worst = max(worst, np.abs(scores - model(given, level - 1, kernels[level - 1]).numpy()).max())
    return f"the runner takes PyTorch's level on {agreeing} of {len(samples)} images; its logits are within {worst:.1e}"


def prune_conventional(puppet: Bundle, data: Path, output: Path) -> Bundle:
    """A weight that stays takes a byte, and its channel's number one or two more."""
    record, spec = puppet.manifest.puppet, puppet.manifest.input
    kept = puppet.file(MODEL_TFLITE).stat().st_size * SHARE_FOR_WEIGHTS / (2 + (record.width > 256))
    rate = max(LEAST_STORED_SPARSELY, record.dense_parameters / kept)
    as_trained = {"mean": spec.mean, "std": spec.std, "dense_epochs": 0, "flip": puppet.manifest.settings["augment"]}
    source = str(puppet.file(DENSE_ONNX))
    return edgekit.compress(source, data=data, output=output, rate=rate, int8=True, resume=True, **as_trained)


@click.command(help=__doc__)
@click.argument("cifar", type=Path)
@click.argument("folder", type=Path)
@click.option("--paper/--all", default=True, help="The paper's protocol, or all of the images with augmentation.")
@click.option("--epochs", type=int)
@click.option("--width", type=int)
@click.option("--stored-layers", type=int)
@click.option("--rank", type=int)
@click.option("--depth", type=int)
@click.option("--dropout", type=float)
def main(cifar: Path, folder: Path, paper: bool, **options: Any) -> None:
    data = link_paper_split(cifar, folder / "data") if paper else cifar
    output, plain, started = folder / "puppet", folder / "pruned", time.monotonic()
    if not output.exists():
        edgekit.compress(
            "puppet-cnn", method="puppet", data=data, output=output, augment=not paper, resume=True, **options
        )
        click.echo(f"{(time.monotonic() - started) / 60:.1f} minutes")
    click.echo(format_bundle(bundle := open_bundle(output)))
    click.echo(compare_runner(bundle, data))
    click.echo(format_report(edgekit.deploy(output, device="host", output=folder / "report")))

    pruned = open_bundle(plain) if plain.exists() else prune_conventional(bundle, data, plain)
    ms = edgekit.deploy(plain, device="host", output=folder / "pruned-report").engine("edgekit-int8").median_ms
    click.echo(
        f"pruned {pruned.manifest.compression.rate:.1f}x and in int8, the conventional CNN has"
        f" {pruned.file(MODEL_INT8).stat().st_size / 1e6:.2f} MB, and scores"
        f" {pruned.manifest.metrics['compressed_int8']['top1']:.1%} in {ms:.2f} ms"
    )


if __name__ == "__main__":
    main()
