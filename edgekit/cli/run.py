import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, decode_option, echo, json_option
from edgekit.core.errors import printable
from edgekit.core.settings import DEFAULT_MASK_FOLDER, DEFAULT_PICTURE_FOLDER
from edgekit.tasks.predictions import IncompleteRunError, Prediction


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
    show_default="each image chooses, where that pays",
    help="A mixture's operating point, or a Puppet-CNN's level.",
)
@click.option(
    "-o",
    "--output",
    type=PATH,
    show_default=f"{DEFAULT_MASK_FOLDER} or {DEFAULT_PICTURE_FOLDER}",
    help="The folder for masks and pictures.",
)
@decode_option
@json_option
def run(bundle: Path, files: tuple[Path, ...], as_json: bool, **arguments: Any) -> None:
    """Run BUNDLE's compressed model on images: labels, boxes, masks, captions or larger pictures."""
    show = _echo_json if as_json else _echo_lines
    try:
        show(edgekit.run(bundle, files, **arguments))
    except IncompleteRunError as error:
        show(error.predictions)
        raise


def _echo_json(predictions: Sequence[Prediction]) -> None:
    """A byte that is not UTF-8 in a file's name becomes an escape, from which `os.fsencode` gives it back."""
    text = json.dumps([prediction.model_dump() for prediction in predictions], indent=2, ensure_ascii=False)
    click.echo("".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text).encode())


def _echo_lines(predictions: Sequence[Prediction]) -> None:
    for prediction in predictions:
        guesses = ", ".join(f"{guess.label} ({guess.probability:.1%})" for guess in prediction.top)
        result = (prediction.mask or guesses) if prediction.caption is None else prediction.caption
        if prediction.picture:
            counts = Counter(box.label for box in prediction.boxes or ())
            result = prediction.picture + "".join(f", {count} {label}" for label, count in counts.most_common())
        result += f", from exit {prediction.exit}" * bool(prediction.exit)
        result += f", at level {prediction.level}" * bool(prediction.level)
        echo(printable(f"{prediction.file}: {result}"))
