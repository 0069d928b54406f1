from pathlib import Path

import click

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.cli.common import PATH, echo, echo_json, json_option
from edgekit.core.settings import given_path
from edgekit.tasks.table import task_of


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--data", type=PATH, required=True, help="An image folder, with the bundle's classes; or captions.")
@json_option
def eval(bundle: Path, data: Path, as_json: bool) -> None:
    """Score BUNDLE's exported files, dense and compressed."""
    result = edgekit.eval(bundle, data=data)
    if as_json:
        echo_json(result)
    else:
        echo(task_of(open_bundle(given_path(bundle, "bundle")).manifest).format_scores(result))
