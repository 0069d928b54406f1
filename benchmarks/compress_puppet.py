"""One whole run of Puppet-CNN on CIFAR-10 under the paper's protocol, the runner against PyTorch, and latency."""

import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from paper_split import link_paper_split

import edgekit
from edgekit.bundle.folder import MODEL_TFLITE, Bundle, open_bundle
from edgekit.data.folders import read_splits
from edgekit.data.images import load_input
from edgekit.deployment.devices.host import Host
from edgekit.deployment.report.terminal import format_report
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.bundles import load_puppet
from edgekit.tasks.puppet.complexity import Entropy, Judge
from edgekit.tasks.table import format_bundle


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


@click.command(help=__doc__)
@click.argument("cifar", type=Path)
@click.argument("folder", type=Path)
@click.option("--epochs", type=int)
@click.option("--width", type=int)
def main(cifar: Path, folder: Path, **options: Any) -> None:
    data, output, started = link_paper_split(cifar, folder / "data"), folder / "puppet", time.monotonic()
    if not output.exists():
        edgekit.compress("puppet-cnn", method="puppet", data=data, output=output, augment=False, resume=True, **options)
        click.echo(f"{(time.monotonic() - started) / 60:.1f} minutes")
    click.echo(format_bundle(bundle := open_bundle(output)))
    click.echo(compare_runner(bundle, data))
    click.echo(format_report(edgekit.deploy(output, device="host", output=folder / "report")))


if __name__ == "__main__":
    main()
