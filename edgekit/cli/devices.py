import click

from edgekit.api.devices import devices as list_devices
from edgekit.cli.common import echo, echo_json, json_option, transport_option
from edgekit.core.errors import printable
from edgekit.deployment.report.table import table


@click.command()
@click.argument("addresses", metavar="[HOST:PORT]...", nargs=-1)
@transport_option
@json_option
def devices(addresses: tuple[str, ...], transport: str, as_json: bool) -> None:
    """List connected phones, any at the given addresses, and the host."""
    found = list_devices(addresses, transport=transport)
    if as_json:
        echo_json(found)
        return
    rows = [
        [
            device.name,
            device.state + " (emulated)" * device.emulated,
            *(text or "" for text in (device.model, device.soc, device.abi)),
            "+".join(str(len(tier)) for tier in device.core_tiers) or str(device.cores or ""),
        ]
        for device in found
    ]
    echo(table(["device", "state", "model", "SoC", "ABI", "cores"], [[*map(printable, row)] for row in rows], ()))
    for device in found:
        if device.problem:
            echo(f"\n{printable(device.problem)}")
