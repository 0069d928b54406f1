from collections.abc import Sequence
from pathlib import Path

from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.scratch import whole_file
from edgekit.core.settings import given_path
from edgekit.deployment.report import choices
from edgekit.deployment.report.choices import DeviceChoices
from edgekit.deployment.report.comparison import read_report
from edgekit.deployment.report.decision import Decision
from edgekit.deployment.report.destination import check_report_file


def choose(
    reports: Sequence[str | Path] | str | Path, *, max_drop: float | None = None, output: str | Path | None = None
) -> list[DeviceChoices]:
    """Say what to ship on each device, from the reports of any number of bundles.

    That is the fastest file and engine within `max_drop` of the best score, which is 2 points or 0.3 dB by default.
    `output` gets the table and a plot, as a page if it ends in .html, and as a picture if it ends in .svg.
    """
    return list(map(choices.as_record, decisions(reports, max_drop, output)))


@enough_memory()
def decisions(
    reports: Sequence[str | Path] | str | Path, max_drop: float | None, output: str | Path | None
) -> list[Decision]:
    if max_drop is not None and not 0 <= max_drop < float("inf"):
        raise EdgekitError(f"--max-drop must be a number of zero or more, not {max_drop}")
    paths = [reports] if isinstance(reports, str | Path) else reports
    if not paths:
        raise EdgekitError("name at least one report")
    found = choices.decide_by_device([read_report(given_path(path, "a report")) for path in paths], max_drop)
    if output is not None:
        _write(found, given_path(output, "output"))
    return found


def _write(found: Sequence[Decision], path: Path) -> None:
    if (suffix := path.suffix.lower()) not in (".html", ".svg"):
        raise EdgekitError(f"{path} must end in .html for a page, or in .svg for a picture")
    if suffix == ".svg" and len(found) > 1:
        raise EdgekitError(f"a picture shows one device, and these reports have {len(found)}; write an .html page")
    check_report_file(path)
    with explained(f"cannot write {path}"), whole_file(path) as draft:
        text = choices.render_picture(found[0]) if suffix == ".svg" else choices.render_choices(found)
        draft.write_text(text, encoding="utf-8")
