"""Quality and speed of one `compress` command with default settings. It goes on from its checkpoints."""

import subprocess
import sys
import time
from pathlib import Path

import click

FLOWERS = ["--input-size", "160", "--int8"]
# The model, its data, and how it takes photos. A file is in the folder of models.
RUNS = {
    "mobilenetv2": ("timm:mobilenetv2_100.ra_in1k", "flowers102", FLOWERS),
    "mobilenetv3": ("timm:mobilenetv3_large_100.ra_in1k", "flowers102", FLOWERS),
    "resnet18": ("timm:resnet18.a1_in1k", "flowers102", FLOWERS),
    "rlfn": ("rlfn_x2.onnx", "coco2k", []),
    "yolox": ("yolox_nano.onnx", "coco2k", ["--bgr", "--std", str(1 / 255)]),
}


def edgekit(*arguments: str | Path) -> None:
    if status := subprocess.call([sys.executable, "-m", "edgekit", *arguments]):
        sys.exit(status)


def report_folder(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}-report")


def time_on_host(bundle: Path) -> None:
    edgekit("deploy", bundle, "--device", "host", "-o", report_folder(bundle))


deploy_option = click.option("--deploy/--no-deploy", default=True, help="Then time it on this machine.")


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(RUNS)))
@click.argument("data", type=Path)
@click.argument("models", type=Path)
@click.argument("bundle", type=Path)
@deploy_option
def main(name: str, data: Path, models: Path, bundle: Path, deploy: bool) -> None:
    (model, data_set, options), started = RUNS[name], time.monotonic()
    source = model if model.startswith("timm:") else models / model
    edgekit("compress", source, "--data", data / data_set, "-o", bundle, "--resume", *options)
    click.echo(f"{(time.monotonic() - started) / 60:.1f} minutes")
    if deploy:
        time_on_host(bundle)


if __name__ == "__main__":
    main()
