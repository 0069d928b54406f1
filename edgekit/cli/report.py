from pathlib import Path

import click

from edgekit.api.report import report as read_runs
from edgekit.cli.common import PATH, echo, echo_json, json_option
from edgekit.deployment.report.comparison import format_comparison
from edgekit.deployment.report.spreadsheet import comparison_csv, report_csv
from edgekit.deployment.report.terminal import format_report


def _percent(text: str) -> float:
    return float(text.removesuffix("%"))


@click.command()
@click.argument("before", metavar="A", type=PATH)
@click.argument("after", metavar="[B]", type=PATH, required=False)
@click.option(
    "--fail-slower-than", "limit", type=_percent, metavar="PERCENT", help="Exit 1 if edgekit is this much slower in B."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print every engine's total and layers as CSV.")
@json_option
def report(before: Path, after: Path | None, limit: float | None, as_csv: bool, as_json: bool) -> None:
    """Print the run A, or compare it with B. Each is a report.json or its folder."""
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    if after is None and limit is not None:
        raise click.UsageError("--fail-slower-than needs two runs")
    if after is None:
        run = read_runs(before)
        if as_json:
            echo_json(run)
        elif as_csv:
            click.echo(report_csv(run), nl=False)
        else:
            echo(format_report(run))
        return
    comparison = read_runs(before, after, fail_slower_than=limit)
    if as_json:
        echo_json(comparison)
    elif as_csv:
        click.echo(comparison_csv(comparison), nl=False)
    else:
        echo(format_comparison(comparison))
    if comparison.too_slow:
        slower = ", ".join(f"{change.percent:.1f}% slower on {change.device}" for change in comparison.too_slow)
        raise click.ClickException(f"{comparison.engine} is {slower}, and the limit is {limit:g}%")
