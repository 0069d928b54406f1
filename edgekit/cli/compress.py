from pathlib import Path
from typing import Any, get_args

import click

import edgekit
from edgekit.cli.common import (
    PATH,
    decode_option,
    echo,
    echo_json,
    float16_option,
    json_option,
    model_options,
    photo_options,
    score_option,
)
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import is_speaker
from edgekit.core.settings import (
    CENTRED_SHAPE_COUNT,
    DEFAULT_CHANNELS,
    DEFAULT_PROFILE,
    DEFAULT_RATE,
    INT8_BLOCK,
    LARGEST_BLOCK,
    LEAST_INPUT_SCALE,
    LEAST_RATE,
    METHOD_NAMES,
    MOST_MASK_CLASSES,
    NARROWEST_NETWORK,
    WIDEST_NETWORK,
    CompressSettings,
    Criterion,
    Library,
)
from edgekit.core.toml_files import read_toml
from edgekit.tasks.captioning.settings import (
    CAPTIONER_EPOCHS,
    ENCODER_RATE,
    LARGEST_HIDDEN_SIZE,
    WIDEST_BEAM,
    CaptionerSettings,
)
from edgekit.tasks.conflicts import find_conflict
from edgekit.tasks.generic.settings import LARGEST_BATCH, UNLABELLED_RATE, UNLABELLED_STEPS
from edgekit.tasks.mixture.settings import MIXTURE_DEFAULTS, MOST_SCALES, MOST_STAGES, MixtureSettings, Rule
from edgekit.tasks.puppet.settings import (
    FEWEST_LAYERS,
    MOST_LAYERS,
    MOST_LEVELS,
    PUPPET_DEFAULTS,
    STORED_LAYERS,
    WIDTH_PER_RANK,
    Backbone,
    PuppetSettings,
)
from edgekit.tasks.table import format_bundle

DEFAULTS, CAPTIONER, MIXTURE = CompressSettings(), CaptionerSettings(), MixtureSettings()
PUPPET = PuppetSettings()
_NO_KEYS = ("recipe", "as_json", "verbose", "trust_pickle")
_LIST_KEYS = ("input_size", "mean", "std")


def _of_own_models(setting: str) -> str:
    labels, masks = (MIXTURE_DEFAULTS[kind][setting] for kind in ("labels", "masks"))
    return (
        f"{labels} for a mixture, or {masks} with masks; {(PUPPET_DEFAULTS | dict(PUPPET))[setting]} for a Puppet-CNN"
    )


def _read_recipe(context: click.Context, parameter: click.Parameter, path: Path | None) -> None:
    """Its values become the defaults, as text, so that they are checked like flags."""
    if path is not None:
        recipe = read_toml(path, [str(other.name) for other in context.command.params if other.name not in _NO_KEYS])
        context.default_map = {name: _as_flag(path, name, value) for name, value in recipe.items()}


def _as_flag(recipe: Path, name: str, value: object) -> str:
    parts = value if isinstance(value, list) else [value]
    if any(isinstance(part, dict | list) for part in parts) or (len(parts) > 1 and name not in _LIST_KEYS):
        raise EdgekitError(
            f"in {recipe}, {name} is {value!r}; it takes {'numbers' if name in _LIST_KEYS else 'one value'}"
        )
    if not (text := ",".join(map(str, parts))).strip():
        raise EdgekitError(f"in {recipe}, {name} is empty; give it a value, or remove the line")
    return text


@click.command()
@click.argument("model")
@click.option(
    "--recipe", type=PATH, is_eager=True, expose_value=False, callback=_read_recipe, help="Settings in a TOML file."
)
@click.option(
    "--method",
    type=click.Choice(METHOD_NAMES),
    show_default="pattern, or channel where zeros would gain little; gates for a captioner with no strength",
)
@click.option(
    "--data",
    type=PATH,
    required=True,
    help="Photos, with or without labels; a .npz file of inputs; torchvision:imagenette or :cifar10; or captions.",
)
@click.option("-o", "--output", type=PATH, required=True, help="The bundle to write.")
@model_options
@photo_options
@decode_option
@score_option
@click.option(
    "--rate",
    type=click.FloatRange(LEAST_RATE),
    show_default=f"for pattern, {DEFAULT_RATE:g}, or {UNLABELLED_RATE:g} with no labels or many classes;"
    f" {ENCODER_RATE:g} beside a pruned decoder",
    help="Weights before over weights after, in the 3x3 layers that would gain. In a captioner, the encoder's.",
)
@click.option(
    "--sparsity",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of zeros: in all layers, a captioner's decoder, or a mixture's wide blocks."
    " For pattern, in 1x1 and linear layers."
    " For channel, the same as --channels.",
)
@click.option(
    "--speed-up",
    type=click.FloatRange(1, min_open=True),
    show_default="one that suits the model, if no other strength is given",
    help="Put zeros where they cost least, until the model should be so many times as fast.",
)
@click.option(
    "--channels",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    show_default=f"{DEFAULT_CHANNELS:g} with --method channel",
    help="First remove whole channels, with this share of the multiply-adds.",
)
@click.option(
    "--input-scale",
    type=click.FloatRange(LEAST_INPUT_SCALE, 1, max_open=True),
    help="Make a classifier shrink its images to this share of their sides.",
)
@click.option(
    "--block",
    type=click.IntRange(1, LARGEST_BLOCK),
    metavar="N",
    show_default=f"1; {INT8_BLOCK} with --int8",
    help="Prune 1x1 and linear layers in blocks of N consecutive input channels of one filter.",
)
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 100),
    metavar="POINTS",
    help="Find the fastest model that loses at most this much on validation data: points, or an upscaler's dB.",
)
@click.option(
    "--target-ms", type=click.FloatRange(0, min_open=True), help="Find the most accurate model that runs in this time."
)
@click.option("--device", show_default="the only phone; host for --max-drop alone", help="Where those two measure.")
@click.option("--profile", show_default=DEFAULT_PROFILE, help="How they measure, as in deploy.")
@click.option(
    "--criterion",
    type=click.Choice(get_args(Criterion)),
    show_default="class-blind; for a captioner, class-distribution",
    help="How hard pruning compares weights across layers.",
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
    "--epochs",
    type=click.IntRange(0),
    show_default=(
        f"{DEFAULTS.epochs}; {UNLABELLED_STEPS} steps with no labels; {CAPTIONER_EPOCHS} for a decoder;"
        f" {_of_own_models('epochs')}"
    ),
    help="Epochs of pruning and retraining together. A mixture trains for these, and pruning adds a quarter.",
)
@click.option(
    "--dense-epochs",
    type=click.IntRange(0),
    show_default="0 if the model knows the classes, 4 after a new head, 15 if untrained, 6 for a captioner",
    help="Epochs of the dense model, before pruning.",
)
@click.option("--from-scratch", is_flag=True, help="Treat MODEL as untrained, whatever it looks like.")
@click.option(
    "--batch-size",
    type=click.IntRange(2),
    show_default=f"{DEFAULTS.batch_size}; up to {LARGEST_BATCH} with no labels; {_of_own_models('batch_size')}",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, min_open=True),
    help="For every stage, or a captioner's decoder; relative to each tensor's root mean square.",
)
@click.option("--flip/--no-flip", default=DEFAULTS.flip, help="Train on mirrored images too.")
@click.option(
    "--int8", is_flag=True, help="Also write int8 files, calibrated on the training images. A captioner always does."
)
@float16_option
@click.option("--encoder", metavar="MODEL", show_default=CAPTIONER.encoder, help="A captioner's image model.")
@click.option(
    "--hidden-size",
    type=click.IntRange(2, LARGEST_HIDDEN_SIZE),
    show_default=str(CAPTIONER.hidden_size),
    help="The width of a captioner's decoder.",
)
@click.option(
    "--beam",
    type=click.IntRange(1, WIDEST_BEAM),
    show_default=str(CAPTIONER.beam),
    help="The width of a captioner's search.",
)
@click.option(
    "--fine-tune-epochs",
    type=click.IntRange(0),
    show_default=str(CAPTIONER.fine_tune_epochs),
    help="Epochs of a captioner's encoder and decoder together.",
)
@click.option("--dense-encoder", is_flag=True, help="Prune only a captioner's decoder.")
@click.option(
    "--depth",
    type=click.IntRange(1, MOST_LAYERS),
    show_default=f"{MIXTURE.depth} for a mixture; {FEWEST_LAYERS + PUPPET.levels // 2} for a Puppet-CNN",
    help=f"A mixture's stages, up to {MOST_STAGES}, each with an exit; or a Puppet-CNN's layers at its middle level.",
)
@click.option(
    "--scales", type=click.IntRange(1, MOST_SCALES), show_default=str(MIXTURE.scales), help="Resolutions in each stage."
)
@click.option(
    "--width",
    type=click.IntRange(NARROWEST_NETWORK, WIDEST_NETWORK),
    show_default=_of_own_models("width"),
    help="Channels at a mixture's finest scale, or in a Puppet-CNN's generator.",
)
@click.option(
    "--rule", type=click.Choice(get_args(Rule)), show_default=MIXTURE.rule, help="Which blocks a mixture loses first."
)
@click.option(
    "--sampling/--no-sampling",
    default=None,
    show_default="sampling",
    help="Train a mixture on samples of its paths, or on their expectation.",
)
@click.option(
    "--ignore-label", type=int, show_default=str(MIXTURE.ignore_label), help="Marks unlabelled pixels in masks."
)
@click.option(
    "--classes",
    type=click.IntRange(2, MOST_MASK_CLASSES),
    show_default="as found",
    help="How many classes the masks have.",
)
@click.option(
    "--backbone", type=click.Choice(get_args(Backbone)), show_default=PUPPET.backbone, help="A Puppet-CNN's shape."
)
@click.option(
    "--levels",
    type=click.IntRange(1, MOST_LEVELS),
    show_default=str(PUPPET.levels),
    help="How many networks a Puppet-CNN picks among, by an image's complexity.",
)
@click.option(
    "--adapt-parameters/--no-adapt-parameters",
    default=None,
    show_default="adapt",
    help="Give each level its own first state.",
)
@click.option(
    "--adapt-depth/--no-adapt-depth", default=None, show_default="adapt", help="Give each level its own depth."
)
@click.option(
    "--complexity",
    metavar="FILE.py:FUNCTION",
    show_default="entropy",
    help="From a batch of NCHW images, on a 0 to 1 scale, to a number for each.",
)
@click.option(
    "--augment/--no-augment", default=None, show_default="augment", help="Shift and mirror a Puppet-CNN's images."
)
@click.option(
    "--stored-layers",
    type=click.IntRange(0, MOST_LAYERS),
    show_default=str(STORED_LAYERS),
    help="How many of a Puppet-CNN's first layers are stored, and not generated.",
)
@click.option(
    "--rank",
    type=click.IntRange(0, WIDEST_NETWORK),
    show_default=f"--width / {WIDTH_PER_RANK}",
    help="The rank of a Puppet-CNN's learned first state. With 0 it is noise, which takes no room.",
)
@click.option(
    "--dropout",
    type=click.FloatRange(0, 1, max_open=True),
    show_default="0",
    help="The share of a Puppet-CNN's features that training drops between stages.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=DEFAULTS.seed)
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint of the same command.")
@json_option
def compress(as_json: bool, **arguments: Any) -> None:
    """Prune and retrain MODEL, and export it as a bundle.

    MODEL is timm:NAME, torchvision:NAME, FILE.py:FACTORY, a .pt2, .onnx or .tflite file, a bundle, or one of
    vgg16-cifar, digits-cnn, captioner-lstm, captioner-gru, cnmm and puppet-cnn.
    """
    if conflict := find_conflict(arguments):
        raise click.UsageError(conflict)
    bundle = edgekit.compress(**arguments)
    if not is_speaker():
        return
    if as_json:
        echo_json(bundle.manifest)
    else:
        echo(format_bundle(bundle))
