from typing import Any, get_args

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.options import CENTRED_SHAPE_COUNT, LARGEST_INPUT_SIDE, LEAST_RATE, METHOD_NAMES, CompressSettings, Library
from edgekit.report.summaries import format_bundle

DEFAULTS = CompressSettings()


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", " ").split()]


@click.command()
@click.argument("model")
@click.option("--method", type=click.Choice(METHOD_NAMES), required=True)
@click.option("--data", type=PATH, required=True, help="An image folder.")
@click.option("-o", "--output", type=PATH, required=True, help="The bundle to write.")
@click.option("--weights", type=PATH, help="A state dict or .safetensors file for MODEL.")
@click.option(
    "--rate",
    type=click.FloatRange(LEAST_RATE),
    default=DEFAULTS.rate,
    help="Weights before over weights after, in the 3x3 layers after the stem that would gain.",
)
@click.option(
    "--sparsity",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    show_default="they stay dense",
    help="The share of zeros in 1x1 layers, such as 0.8.",
)
@click.option(
    "--library",
    type=click.Choice(get_args(Library)),
    default=DEFAULTS.library,
    help="The kernel shapes: the model's most frequent, PCONV's four, or random ones.",
)
@click.option(
    "--patterns",
    type=click.IntRange(1, CENTRED_SHAPE_COUNT),
    show_default="8",
    help="How many shapes a frequent or random library has.",
)
@click.option(
    "--epochs", type=click.IntRange(0), default=DEFAULTS.epochs, help="Epochs of ADMM and retraining together."
)
@click.option(
    "--dense-epochs",
    type=click.IntRange(0),
    show_default="0 if the model knows the classes, 1 after a new head, 15 if untrained",
    help="Epochs of the dense model, before pruning.",
)
@click.option(
    "--input-size", type=click.IntRange(1, LARGEST_INPUT_SIDE), show_default="the model's", help="The image's side."
)
@click.option("--from-scratch", is_flag=True, help="Treat MODEL as untrained, whatever it looks like.")
@click.option("--mean", type=_numbers, metavar="R,G,B", help="Subtracted from pixels, on a 0 to 1 scale.")
@click.option("--std", type=_numbers, metavar="R,G,B", help="What pixels are then divided by.")
@click.option("--batch-size", type=click.IntRange(2), default=DEFAULTS.batch_size)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, min_open=True),
    help="For every stage, relative to each tensor's root mean square.",
)
@click.option("--flip/--no-flip", default=DEFAULTS.flip, help="Train on mirrored images too.")
@click.option("--int8", is_flag=True, help="Also write int8 files, calibrated on the training images.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=DEFAULTS.seed)
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint of the same command.")
@json_option
def compress(as_json: bool, **arguments: Any) -> None:
    """Prune and retrain MODEL, and export it as a bundle.

    MODEL is timm:NAME, torchvision:NAME, FILE.py:FACTORY, vgg16-cifar or digits-cnn.
    """
    if arguments["library"] == "paper" and arguments["patterns"] not in (None, 4):
        raise click.UsageError("--library paper has four shapes, so --patterns cannot change their number")
    bundle = edgekit.compress(**arguments)
    if as_json:
        echo_json(bundle.manifest)
    else:
        click.echo(format_bundle(bundle))
