"""What the commands share."""

from pathlib import Path

import click
import pydantic_core

from edgekit.options import ISAS, TRANSPORTS

# The library checks paths, so that a missing file is a failure (exit 1) and not a usage error (exit 2).
PATH = click.Path(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
isa_option = click.option("--isa", type=click.Choice(ISAS), default="auto", help="Which of edgekit's kernels to use.")
transport_option = click.option(
    "--transport", type=click.Choice(TRANSPORTS), default="auto", help="auto is the adb server if adb is installed."
)


def echo_json(result: object) -> None:
    click.echo(pydantic_core.to_json(result, indent=2))
