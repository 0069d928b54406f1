from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, json_option
from edgekit.deployment.report.summaries import format_scores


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
        echo(format_scores(result.split, result.metrics, result.difference))
