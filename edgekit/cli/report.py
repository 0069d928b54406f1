from pathlib import Path

import click

from edgekit.api.choose import decisions
from edgekit.api.report import report as read_runs
from edgekit.cli.common import PATH, echo, echo_json, json_option
from edgekit.core.progress import say
from edgekit.deployment.report.choices import as_record, format_choices
from edgekit.deployment.report.comparison import format_comparison
from edgekit.deployment.report.spreadsheet import choices_csv, comparison_csv, report_csv
from edgekit.deployment.report.terminal import format_report

DEFAULT_PAGE = "edgekit-choice.html"


def _percent(text: str) -> float:
    return float(text.removesuffix("%"))


@click.command()
@click.argument("runs", metavar="A [B [C]...]", type=PATH, nargs=-1, required=True)
@click.option(
    "--fail-slower-than", "limit", type=_percent, metavar="PERCENT", help="Exit 1 if edgekit is this much slower in B."
)
@click.option("--choose", is_flag=True, help="Say what to ship, as for three reports or more, with one or two.")
@click.option(
    "--max-drop", type=click.FloatRange(0), show_default="2 points, or 0.3 dB", help="How much accuracy may be lost."
)
@click.option("-o", "--output", type=PATH, show_default=DEFAULT_PAGE, help="The .html or .svg file for the plot.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
@json_option
def report(
    runs: tuple[Path, ...],
    limit: float | None,
    choose: bool,
    max_drop: float | None,
    output: Path | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Print the run A, compare it with a later run B, or say what to ship among the bundles of three or more.

    Each is a report.json or its folder.
    """
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    is_choosing = choose or len(runs) > 2 or max_drop is not None or output is not None
    if limit is not None and (is_choosing or len(runs) != 2):
        raise click.UsageError("--fail-slower-than needs two runs, and compares them as before and after")
    if is_choosing:
        _choose(runs, max_drop, output, as_csv, as_json)
    else:
        _compare(runs[0], runs[1] if runs[1:] else None, limit, as_csv, as_json)


def _choose(runs: tuple[Path, ...], max_drop: float | None, output: Path | None, as_csv: bool, as_json: bool) -> None:
    output = output or (None if as_csv or as_json else Path(DEFAULT_PAGE))
    found = decisions(runs, max_drop, output)
    if output:
        say(f"wrote {output}")
    if as_json:
        echo_json(list(map(as_record, found)))
    elif as_csv:
        click.echo(choices_csv(list(map(as_record, found))), nl=False)
    else:
        echo(format_choices(found))


def _compare(before: Path, after: Path | None, limit: float | None, as_csv: bool, as_json: bool) -> None:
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
