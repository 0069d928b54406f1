"""One whole run of the LSTM captioner on Flickr8k with default settings: scores, time, and agreement with PyTorch."""

import time
from pathlib import Path

import click
import timm
from safetensors.torch import load_model

import edgekit
from edgekit.bundle.folder import MODEL_TFLITE, WEIGHTS, Bundle
from edgekit.data.images import load_input
from edgekit.tasks.captioning.data import read_caption_splits
from edgekit.tasks.captioning.export import torch_stages
from edgekit.tasks.captioning.network import Captioner, Decoder, Lstm
from edgekit.tasks.captioning.running import open_captioner
from edgekit.tasks.table import format_bundle

COMPARED_IMAGES = 100


def count_equal_captions(bundle: Bundle, data: Path) -> int:
    manifest = bundle.manifest
    encoder = timm.create_model(manifest.settings["encoder"].removeprefix("timm:"), num_classes=0)
    model = Captioner(
        encoder, Decoder(Lstm(), len(manifest.labels), encoder.num_features, manifest.settings["hidden_size"])
    )
    load_model(model, bundle.file(WEIGHTS))
    original, exported = torch_stages(model, beam=1), open_captioner(bundle.file(MODEL_TFLITE))
    images = (
        load_input(path, manifest.input)[None] for path, _ in read_caption_splits(data).report.images[:COMPARED_IMAGES]
    )
    return sum(original.caption(image).words == exported.caption(image, beam=1).words for image in images)


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("output", metavar="BUNDLE", type=Path)
def main(data: Path, output: Path) -> None:
    started = time.monotonic()
    bundle = edgekit.compress("captioner-lstm", input_size=160, data=data, output=output, resume=True)
    click.echo(f"{format_bundle(bundle)}\n{(time.monotonic() - started) / 60:.1f} minutes")
    click.echo(f"greedy captions equal to PyTorch's: {count_equal_captions(bundle, data)} of {COMPARED_IMAGES}")


if __name__ == "__main__":
    main()
