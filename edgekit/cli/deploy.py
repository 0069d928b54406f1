from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, isa_option, json_option, transport_option
from edgekit.options import DEFAULT_PROFILE, DEFAULT_REPORT_FOLDER, FEWEST_ROUNDS, MOST_THREADS
from edgekit.progress import say
from edgekit.report.schema import REPORT_HTML, REPORT_JSON
from edgekit.report.terminal import format_report


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--device", multiple=True, show_default="the only phone", help="host, a serial, HOST:PORT or all. May be repeated."
)
@click.option("-o", "--output", type=PATH, default=DEFAULT_REPORT_FOLDER, help="The folder for the report.")
@click.option("--profile", default=DEFAULT_PROFILE, help="quick, standard, sustained, galaxy-s10 or a TOML file.")
@click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="Overrides the profile.")
@click.option("--rounds", type=click.IntRange(FEWEST_ROUNDS), help="Overrides the profile.")
@isa_option
@transport_option
@click.option("--app", is_flag=True, help="Run inside the benchmark app, which is built on first use.")
@click.option("--apk", type=PATH, help="Run inside this build of the app.")
@click.option("--mnn-lib", type=PATH, help="A folder with MNN's Android release, to measure MNN on phones.")
@click.option("--litert-lib", type=PATH, help="Another LiteRT library for phones, with the TfLite C interface.")
@click.option("--runtime", type=PATH, help="A folder with another build of edgekit's binaries for phones.")
@click.option("--clean", is_flag=True, help="Remove edgekit's folder and app from the phone, after any measuring.")
@json_option
def deploy(bundle: Path | None, clean: bool, as_json: bool, **arguments: Any) -> None:
    """Measure BUNDLE, layer by layer, against dense LiteRT and MNN."""
    if bundle is None and not clean:
        raise click.UsageError("Missing argument 'BUNDLE'.")
    if bundle is not None:
        report = edgekit.deploy(bundle, **arguments)
        say(f"wrote {arguments['output'] / REPORT_HTML} and {REPORT_JSON}")
        if as_json:
            echo_json(report)
        else:
            click.echo(format_report(report))
    if clean:
        serials = edgekit.clean(device=arguments["device"], transport=arguments["transport"])
        say(f"cleaned {', '.join(serials) or 'nothing: the host keeps no files'}")
        if as_json and bundle is None:
            echo_json({"cleaned": serials})
