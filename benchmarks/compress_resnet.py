"""Accuracy, size, time and memory of pruning a ResNet on Imagenette, with default settings."""

import resource
import subprocess
import sys
import time

import click

MODELS = {
    "resnet18": ["timm:resnet18.a1_in1k", "--rate", "8", "--int8"],
    "resnet50": ["timm:resnet50.a1_in1k", "--rate", "8", "--sparsity", "0.8"],
    "resnet18-budget": ["timm:resnet18.a1_in1k", "--max-drop", "1", "--resume"],
}


@click.command(help=__doc__)
@click.argument("model", type=click.Choice(list(MODELS)))
@click.argument("data")
@click.argument("bundle")
def main(model: str, data: str, bundle: str) -> None:
    command = ["compress", *MODELS[model], "--method", "pattern", "--input-size", "160"]
    started = time.monotonic()
    status = subprocess.call([sys.executable, "-m", "edgekit", *command, "--data", data, "-o", bundle])
    if status:
        sys.exit(status)
    peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    click.echo(f"{(time.monotonic() - started) / 60:.1f} minutes, {peak_bytes / 1e9:.2f} GB at most")


if __name__ == "__main__":
    main()
