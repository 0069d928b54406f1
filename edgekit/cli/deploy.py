from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, json_option, measuring_options
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_REPORT_FOLDER
from edgekit.deployment.report.schema import REPORT_HTML, REPORT_JSON
from edgekit.deployment.report.terminal import format_report


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--device", multiple=True, show_default="the only phone", help="host, a serial, HOST:PORT or all. May be repeated."
)
@click.option("-o", "--output", type=PATH, default=DEFAULT_REPORT_FOLDER, help="The folder for the report.")
@measuring_options
@click.option("--tuning", type=PATH, help="A file from 'edgekit tune'.")
@click.option(
    "--budget-ms", type=click.FloatRange(0, min_open=True), help="Name a mixture's best point whose p90 fits this."
)
@click.option("--mnn-lib", type=PATH, help="A folder with another build of MNN for phones than its official release.")
@click.option("--clean", is_flag=True, help="Remove edgekit's folder and app from the phone, after any measuring.")
@json_option
def deploy(bundle: Path | None, clean: bool, as_json: bool, **arguments: Any) -> None:
    """Measure BUNDLE, layer by layer, against stock LiteRT and MNN.

    BUNDLE may also be a .tflite file, which is then its own baseline.
    """
    if bundle is None and not clean:
        raise click.UsageError("Missing argument 'BUNDLE'.")
    if bundle is not None:
        report = edgekit.deploy(bundle, **arguments)
        say(f"wrote {arguments['output'] / REPORT_HTML} and {REPORT_JSON}")
        if as_json:
            echo_json(report)
        else:
            echo(format_report(report))
    if clean:
        serials = edgekit.clean(device=arguments["device"], transport=arguments["transport"])
        say(f"cleaned {', '.join(serials) or 'nothing: the host keeps no files'}")
        if as_json and bundle is None:
            echo_json({"cleaned": serials})
