from pathlib import Path
from typing import Any

import click

from edgekit.bundle.folder import MANIFEST
from edgekit.cli.common import PATH, echo, echo_json, float16_option, json_option, model_options, photo_options
from edgekit.tasks.table import format_bundle


@click.command()
@click.argument("source", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The bundle to write.")
@click.option("--point", metavar="ID", help="One of the manifest's points, or a Puppet-CNN's levels.")
@click.option("--max-flops", type=float, metavar="N", help="The most accurate point with at most so many, such as 4e7.")
@model_options
@photo_options
@click.option("--data", type=PATH, help="Photos to score it on. Class folders also give a classifier its labels.")
@click.option("--int8", is_flag=True, help="Also write int8 files, calibrated on --data.")
@float16_option
@json_option
def export(source: Path, as_json: bool, **arguments: Any) -> None:
    """Write a bundle without training.

    SOURCE is a model as for compress, a .tflite or Keras file, or a SavedModel, and keeps the zeros that it has.
    Or it is the bundle of a mixture or a Puppet-CNN, of which one point or level is taken.
    """
    choices = sum(arguments[name] is not None for name in ("point", "max_flops"))
    if choices > 1 or (not choices and (source / MANIFEST).exists()):
        raise click.UsageError("A bundle must be a mixture or a Puppet-CNN, with either --point or --max-flops.")
    # Imported here because it loads torch. The name `edgekit.export` is taken by a package.
    from edgekit.api.export import export as write_bundle  # noqa: PLC0415

    bundle = write_bundle(source, **arguments)
    if as_json:
        echo_json(bundle.manifest)
    else:
        echo(format_bundle(bundle))
