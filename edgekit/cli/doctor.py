from collections.abc import Sequence
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, json_option, phone_options
from edgekit.core.errors import printable
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_DIAGNOSIS
from edgekit.deployment.doctor.findings import Check
from edgekit.deployment.report.findings import device_title


@click.command()
@click.option("--device", multiple=True, show_default="host and all", help="host, a serial, HOST:PORT or all.")
@click.option("-o", "--output", type=PATH, default=DEFAULT_DIAGNOSIS, help="The file to attach to a bug report.")
@phone_options
@json_option
def doctor(as_json: bool, **arguments: Any) -> None:
    """Check this computer and each phone, and run every variant of the kernels against the reference."""
    diagnosis = edgekit.doctor(**arguments)
    if as_json:
        echo_json(diagnosis)
    else:
        sections = [_section(diagnosis.system, diagnosis.computer)]
        sections += [_section(device_title(of.record) if of.record else of.name, of.checks) for of in diagnosis.devices]
        echo("\n\n".join(sections))
    say(f"wrote {arguments['output']}")
    if count := len(diagnosis.failures):
        raise click.ClickException(f"{count} of the checks failed; attach {arguments['output']} to a bug report")


def _section(title: str, checks: Sequence[Check]) -> str:
    lines = [f"  {check.status:6}  {check.name}{': ' * bool(check.detail)}{check.detail}" for check in checks]
    return "\n".join(map(printable, [title, *lines]))
