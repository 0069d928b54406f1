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
@click.option(
    "--beam", type=click.IntRange(1), show_default="the bundle's", help="A captioner's search width; 1 is greedy."
)
@json_option
def run(bundle: Path, files: tuple[Path, ...], top: int, int8: bool, beam: int | None, as_json: bool) -> None:
    """Label or caption images with BUNDLE's compressed model."""
    predictions = edgekit.run(bundle, files, top=top, int8=int8, beam=beam)
    if as_json:
        echo_json(predictions)
        return
    for prediction in predictions:
        guesses = ", ".join(f"{guess.label} ({guess.probability:.1%})" for guess in prediction.top)
        click.echo(printable(f"{prediction.file}: {guesses if prediction.caption is None else prediction.caption}"))
