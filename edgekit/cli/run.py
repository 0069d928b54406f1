from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.report.table import printable


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("files", type=PATH, nargs=-1, required=True)
@click.option("--top", type=click.IntRange(1), default=1, help="How many labels to give for each image.")
@json_option
def run(bundle: Path, files: tuple[Path, ...], top: int, as_json: bool) -> None:
    """Label images with BUNDLE's compressed model."""
    predictions = edgekit.run(bundle, files, top=top)
    if as_json:
        echo_json(predictions)
        return
    for prediction in predictions:
        guesses = ", ".join(f"{guess.label} ({guess.probability:.1%})" for guess in prediction.top)
        click.echo(printable(f"{prediction.file}: {guesses}"))
