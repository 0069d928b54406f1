from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.report.table import printable


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("files", type=PATH, nargs=-1, required=True)
@click.option("--top", type=click.IntRange(1), default=1, help="How many labels to give for each image.")
@click.option("--int8", is_flag=True, help="Use the int8 file.")
@json_option
def run(bundle: Path, files: tuple[Path, ...], top: int, int8: bool, as_json: bool) -> None:
    """Label images with BUNDLE's compressed model."""
    predictions = edgekit.run(bundle, files, top=top, int8=int8)
    if as_json:
        echo_json(predictions)
        return
    for prediction in predictions:
        guesses = ", ".join(f"{guess.label} ({guess.probability:.1%})" for guess in prediction.top)
        click.echo(printable(f"{prediction.file}: {guesses}"))
