"""A bundle's speed on this machine, on one thread, against dense LiteRT and MNN."""

import tempfile

import click

import edgekit
from edgekit.deployment.report.terminal import format_report


@click.command(help=__doc__)
@click.argument("bundle")
def main(bundle: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        report = edgekit.deploy(bundle, device="host", output=scratch)
    click.echo(format_report(report))
    sums = (f"{engine.name} {engine.layers_sum_ms / engine.median_ms:.0%}" for engine in report.engines)
    click.echo(f"Sum of layers over total: {', '.join(sums)}")


if __name__ == "__main__":
    main()
