"""What the commands share."""

from collections.abc import Callable
from pathlib import Path

import click
import pydantic_core

from edgekit.options import BACKENDS, DEFAULT_PROFILE, FEWEST_ROUNDS, ISAS, MOST_THREADS, TRANSPORTS

# The library checks paths, so that a missing file is a failure (exit 1) and not a usage error (exit 2).
PATH = click.Path(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
isa_option = click.option("--isa", type=click.Choice(ISAS), default="auto", help="Which of edgekit's kernels to use.")
transport_option = click.option(
    "--transport", type=click.Choice(TRANSPORTS), default="auto", help="auto is the adb server if adb is installed."
)


_MEASURING_OPTIONS = [
    click.option("--backend", type=click.Choice(BACKENDS), default="cpu", help="Where the layers run."),
    click.option("--profile", default=DEFAULT_PROFILE, help="quick, standard, sustained, galaxy-s10 or a TOML file."),
    click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="Overrides the profile."),
    click.option("--rounds", type=click.IntRange(FEWEST_ROUNDS), help="Overrides the profile."),
    isa_option,
    transport_option,
    click.option("--app", is_flag=True, help="Run inside the benchmark app, which is built on first use."),
    click.option("--apk", type=PATH, help="Run inside this build of the app."),
    click.option("--litert-lib", type=PATH, help="Another LiteRT library for phones, with the TfLite C interface."),
    click.option("--runtime", type=PATH, help="A folder with another build of edgekit's binaries for phones."),
]


def measuring_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_MEASURING_OPTIONS):
        command = option(command)
    return command


def echo_json(result: object) -> None:
    click.echo(pydantic_core.to_json(result, indent=2))
