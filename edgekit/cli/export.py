from pathlib import Path

import click

from edgekit.cli.common import PATH, echo_json, json_option
from edgekit.report.summaries import format_bundle


@click.command()
@click.argument("source", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The bundle to write.")
@click.option("--point", metavar="ID", help="One of the manifest's points, or a Puppet-CNN's levels.")
@click.option("--max-flops", type=float, metavar="N", help="The most accurate point with at most so many, such as 4e7.")
@json_option
def export(source: Path, output: Path, point: str | None, max_flops: float | None, as_json: bool) -> None:
    """Write one operating point of the mixture in SOURCE, or one level of its Puppet-CNN, as a bundle of its own."""
    if (point is None) == (max_flops is None):
        raise click.UsageError("Give either --point or --max-flops.")
    # Imported here because it loads torch. The name `edgekit.export` is taken by a package.
    from edgekit.api.export import export as export_point  # noqa: PLC0415

    bundle = export_point(source, output=output, point=point, max_flops=max_flops)
    if as_json:
        echo_json(bundle.manifest)
    else:
        click.echo(format_bundle(bundle))
