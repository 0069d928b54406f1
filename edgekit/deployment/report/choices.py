"""Reports of several bundles as one table and one plot for each device."""

import math
import textwrap
from collections.abc import Sequence

from edgekit.core.errors import printable
from edgekit.core.records import Record
from edgekit.deployment.report import findings
from edgekit.deployment.report.comparison import setting_differences
from edgekit.deployment.report.decision import Decision, decide
from edgekit.deployment.report.options import Option
from edgekit.deployment.report.plot import HEIGHT, WIDTH, Mark, Series, render_plot
from edgekit.deployment.report.schema import Report
from edgekit.deployment.report.table import table
from edgekit.deployment.report.templates import render

NUMBER_COLUMNS = range(3, 7)
_PICTURE_ROWS, _PICTURE_LINE_LENGTH = 12, 100


class Row(Record):
    bundle: str
    file: str
    engine: str
    precision: str
    score: float | None
    median_ms: float
    file_bytes: int | None
    peak_memory_bytes: int
    is_chosen: bool


class DeviceChoices(Record):
    """`rows` go from fastest to slowest. A score is None where there is none, or it is infinite."""

    device: str
    ship: str
    metric: str | None
    max_drop: float
    rows: list[Row]
    warnings: list[str]


def decide_by_device(reports: Sequence[Report], max_drop: float | None) -> list[Decision]:
    groups: dict[tuple[str, str], list[Report]] = {}
    # One phone has another serial over Wi-Fi, so serials count only where a report has two phones of one kind.
    by_serial = any(len({of.device.model for of in report.per_device()}) <= len(report.others) for report in reports)
    for entry in (entry for report in _named_apart(reports) for entry in report.per_device()):
        device = entry.device
        groups.setdefault((device.name if by_serial else device.model or "", device.cpu), []).append(entry)
    return [decide(group, max_drop) for group in groups.values()]


def _named_apart(reports: Sequence[Report]) -> list[Report]:
    """Many a bundle is just called bundle."""

    def renamed(report: Report, name: str) -> Report:
        others = [renamed(other, name) for other in report.others]
        return report.model_copy(update={"bundle": report.bundle.model_copy(update={"name": name}), "others": others})

    names = [report.bundle.name for report in reports]
    return [
        renamed(report, f"{name} #{place}") if names.count(name) > 1 else report
        for place, (report, name) in enumerate(zip(reports, names, strict=True), start=1)
    ]


def warnings_of(decision: Decision) -> list[str]:
    first, *others = reports = decision.reports
    found = [text for other in others for text in setting_differences(first, other)]
    data = zip(*((report.bundle.data_sha256, report.bundle.scored_examples) for report in reports), strict=True)
    if any(len(set(marks) - {None}) > 1 for marks in data):
        found.append("The bundles were scored on different data, so their scores may not compare.")
    if decision.metric and (unscored := {of.report.bundle.name for of in decision.options if of.score is None}):
        found.append(
            f"Some files have no {decision.metric.title}, and are not chosen: in {', '.join(sorted(unscored))}."
        )
    sources: dict[str, list[str]] = {}
    for report in reports:
        for text in findings.warnings(report):
            sources.setdefault(text, []).append(report.bundle.name)
    found += [
        text if len(names) == len(reports) else f"In {', '.join(names)}: {text}" for text, names in sources.items()
    ]
    return [*map(printable, dict.fromkeys(found))]


def as_record(decision: Decision) -> DeviceChoices:
    choice = decision.choice
    rows = [
        Row(
            bundle=option.report.bundle.name,
            file=option.engine.file,
            engine=option.engine.name,
            precision=option.engine.precision,
            score=option.score if _is_finite(option) else None,
            median_ms=option.ms,
            file_bytes=option.file_bytes,
            peak_memory_bytes=option.engine.peak_memory_bytes,
            is_chosen=option is choice,
        )
        for option in decision.options
    ]
    return DeviceChoices(
        device=findings.device_title(decision.reports[0].device),
        ship=decision.text(),
        metric=decision.metric.name if decision.metric else None,
        max_drop=decision.max_drop,
        rows=rows,
        warnings=warnings_of(decision),
    )


def _is_finite(option: Option) -> bool:
    return option.score is not None and math.isfinite(option.score)


def choices_table(decision: Decision) -> list[list[str]]:
    """The first row has the headers."""
    metric, choice = decision.metric, decision.choice
    return [
        ["bundle", "file", "engine", metric.title if metric else "score", "median ms", "file MB", "peak MB", ""],
        *(
            [
                option.report.bundle.name,
                option.engine.file,
                option.engine.title,
                metric.text(option.score) if metric else "",
                f"{option.ms:.3f}",
                f"{option.file_bytes / 1e6:.2f}" if option.file_bytes else "",
                f"{option.engine.peak_memory_bytes / 1e6:.1f}",
                "ship" * (option is choice),
            ]
            for option in decision.options
        ),
    ]


def _fastest_of_each_file(decision: Decision) -> list[Option]:
    """Bundles often share their dense model."""
    fastest: dict[object, Option] = {}
    for option in decision.options:
        fastest.setdefault((option.kind, option.score, option.is_compressed and id(option.report)), option)
    return list(fastest.values())


def choices_plot(decision: Decision) -> str:
    if not (decision.metric and (shown := list(filter(_is_finite, decision.options)))):
        return ""
    labelled = _fastest_of_each_file(decision)

    def mark(option: Option) -> Mark:
        label = option.kind.replace("compressed int8", "int8").replace("compressed", "float") * (option in labelled)
        detail = f"{option.engine.file} in {option.engine.name}"
        return Mark(
            option.ms,
            option.score or 0,
            label,
            is_hollow=not option.uses_delegate,
            detail=detail,
            is_label_below=not option.is_compressed,
        )

    series = [
        Series(report.bundle.name, [mark(option) for option in shown if option.report is report], is_joined=False)
        for report in decision.reports
    ]
    cost = "median ms" + ", emulated" * decision.reports[0].device.emulated + " (filled: on edgekit's delegate)"
    return render_plot(
        [one for one in series if one.marks], cost, decision.metric.title, is_share=decision.metric.is_share
    )


def format_choices(decisions: Sequence[Decision]) -> str:
    def section(decision: Decision) -> str:
        (headers, *rows), record = choices_table(decision), as_record(decision)
        parts = [record.ship, record.device, table(headers, rows, NUMBER_COLUMNS), "\n".join(record.warnings)]
        return "\n\n".join(filter(None, parts))

    return "\n\n\n".join(map(section, decisions))


def render_choices(decisions: Sequence[Decision]) -> str:
    sections = [(as_record(decision), choices_plot(decision), choices_table(decision)) for decision in decisions]
    return render("choices.html.jinja", sections=sections, numbers=NUMBER_COLUMNS)


def render_picture(decision: Decision) -> str:
    """The top of the page as one SVG file, with the fastest engine of each file."""
    (headers, *rows), shown = choices_table(decision), [*_fastest_of_each_file(decision), decision.choice]
    return render(
        "choices.svg.jinja",
        device=findings.device_title(decision.reports[0].device),
        lines=textwrap.wrap(decision.text(), _PICTURE_LINE_LENGTH),
        plot=choices_plot(decision),
        size=(WIDTH, HEIGHT),
        table=[headers, *[row for row, of in zip(rows, decision.options, strict=True) if of in shown][:_PICTURE_ROWS]],
        numbers=NUMBER_COLUMNS,
    )
