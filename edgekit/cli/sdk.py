from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.core.errors import printable


@click.command()
@click.option("-o", "--output", type=PATH, required=True, help="The folder to write in.")
@json_option
def sdk(output: Path, as_json: bool) -> None:
    """Write an AAR, and a C header with the libraries, for your own Android app."""
    files = [printable(str(path)) for path in edgekit.sdk(output)]
    if as_json:
        echo_json(files)
    else:
        click.echo("\n".join(files))
