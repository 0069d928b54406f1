from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.core.errors import printable


@click.command()
@click.option("-o", "--output", type=PATH, default="edgekit-sdk", help="The folder to write in.")
@click.option("--bundle", type=PATH, help="Also write a class that runs this bundle's model on a bitmap.")
@click.option("--class-name", show_default="after the bundle", help="That class's name, as in com.example.FlowerModel.")
@click.option("--int8", is_flag=True, help="Have the class run the bundle's int8 file.")
@click.option("--dense", is_flag=True, help="Have the class run the unpruned model.")
@json_option
def sdk(output: Path, as_json: bool, **arguments: Any) -> None:
    """Write the AARs, a Maven repository and the C library for your own Android app."""
    files = [printable(str(path)) for path in edgekit.sdk(output, **arguments)]
    if as_json:
        echo_json(files)
    else:
        click.echo("\n".join(files))
