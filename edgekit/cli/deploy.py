from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, isa_option, json_option
from edgekit.options import DEFAULT_REPORT_FOLDER, DEFAULT_ROUNDS, FEWEST_ROUNDS, MOST_THREADS
from edgekit.progress import say
from edgekit.report.terminal import format_report


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--device", required=True, help="Where to measure: host.")
@click.option("-o", "--output", type=PATH, default=DEFAULT_REPORT_FOLDER, help="The folder for report.json.")
@click.option("--threads", type=click.IntRange(1, MOST_THREADS), default=1, help="Threads, in every engine.")
@click.option("--rounds", type=click.IntRange(FEWEST_ROUNDS), default=DEFAULT_ROUNDS, help="Turns for each engine.")
@isa_option
@json_option
def deploy(as_json: bool, **arguments: Any) -> None:
    """Measure BUNDLE, layer by layer, against dense LiteRT and MNN."""
    report = edgekit.deploy(**arguments)
    say(f"wrote {arguments['output'] / 'report.json'}")
    if as_json:
        echo_json(report)
    else:
        click.echo(format_report(report))
