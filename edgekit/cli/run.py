from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.options import DEFAULT_MASK_FOLDER
from edgekit.report.table import printable


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("files", type=PATH, nargs=-1, required=True)
@click.option("--top", type=click.IntRange(1), default=1, help="How many labels to give for each image.")
@click.option("--int8", is_flag=True, help="Use the int8 file.")
@click.option(
    "--beam", type=click.IntRange(1), show_default="the bundle's", help="A captioner's search width; 1 is greedy."
)
@click.option(
    "--point",
    metavar="ID",
    show_default="each image chooses",
    help="A mixture's operating point, or a Puppet-CNN's level.",
)
@click.option("-o", "--output", type=PATH, show_default=DEFAULT_MASK_FOLDER, help="The folder for masks.")
@json_option
def run(bundle: Path, files: tuple[Path, ...], as_json: bool, **arguments: Any) -> None:
    """Label, segment or caption images with BUNDLE's compressed model."""
    predictions = edgekit.run(bundle, files, **arguments)
    if as_json:
        echo_json(predictions)
        return
    for prediction in predictions:
        guesses = ", ".join(f"{guess.label} ({guess.probability:.1%})" for guess in prediction.top)
        result = (prediction.mask or guesses) if prediction.caption is None else prediction.caption
        result += f", from exit {prediction.exit}" * bool(prediction.exit)
        result += f", at level {prediction.level}" * bool(prediction.level)
        click.echo(printable(f"{prediction.file}: {result}"))
