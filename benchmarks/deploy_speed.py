"""A bundle's speed on this machine, on one thread, against dense LiteRT and MNN."""

import tempfile
from pathlib import Path

import click

import edgekit
from edgekit.report.terminal import format_report


def print_speed(bundle: str | Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        report = edgekit.deploy(bundle, device="host", output=scratch)
    click.echo(format_report(report))
    sums = (f"{engine.name} {engine.layers_sum_ms / engine.median_ms:.0%}" for engine in report.engines)
    click.echo(f"Sum of layers over total: {', '.join(sums)}")


@click.command(help=__doc__)
@click.argument("bundle")
def main(bundle: str) -> None:
    print_speed(bundle)


if __name__ == "__main__":
    main()
