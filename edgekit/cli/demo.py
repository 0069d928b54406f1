from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, json_option
from edgekit.core.settings import DEFAULT_DEMO_FOLDER
from edgekit.deployment.report.terminal import format_report
from edgekit.tasks.table import format_bundle


@click.command()
@click.option("-o", "--output", type=PATH, default=DEFAULT_DEMO_FOLDER, help="The folder for bundle/ and report/.")
@json_option
def demo(output: Path, as_json: bool) -> None:
    """Train a small CNN on digits, prune it and measure it, with no phone and no download."""
    result = edgekit.demo(output)
    if as_json:
        echo_json({"manifest": result.bundle.manifest, "report": result.report})
    else:
        echo(f"{format_bundle(result.bundle)}\n\n{format_report(result.report)}")
