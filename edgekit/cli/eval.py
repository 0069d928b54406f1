from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.cli.common import PATH, decode_option, echo, echo_json, json_option, score_option
from edgekit.core.settings import given_path
from edgekit.tasks.table import task_of


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--data", type=PATH, required=True, help="Data of the kind that compress takes for this model.")
@decode_option
@score_option
@click.option("--ignore-label", type=int, help="Marks unlabelled pixels in masks, for a segmenter of your own.")
@json_option
def eval(bundle: Path, data: Path, as_json: bool, **hints: Any) -> None:
    """Score BUNDLE's exported files, dense and compressed."""
    result = edgekit.eval(bundle, data=data, **hints)
    if as_json:
        echo_json(result)
    else:
        echo(task_of(open_bundle(given_path(bundle, "bundle")).manifest).format_scores(result))
