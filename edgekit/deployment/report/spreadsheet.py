"""Reports and comparisons as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

from edgekit.core.errors import printable
from edgekit.deployment.report.choices import DeviceChoices, Row
from edgekit.deployment.report.comparison import Comparison
from edgekit.deployment.report.schema import Report

TOTAL = "(total)"


def report_csv(report: Report) -> str:
    rows: list[Sequence[object]] = []
    for entry in report.per_device():
        device, sparsity = entry.device, {layer.name: layer.sparsity for layer in entry.layers}
        for engine in entry.engines:
            start = (device.name, device.emulated or engine.is_software, engine.name)
            rows.append((*start, TOTAL, None, None, engine.median_ms, 1))
            rows += [
                (*start, part.name, part.kernel, sparsity.get(part.name), part.median_ms, part.calls)
                for part in engine.layers
            ]
    return _csv(["device", "emulated", "engine", "layer", "kernel", "sparsity", "median_ms", "calls"], rows)


def comparison_csv(comparison: Comparison) -> str:
    rows = ((c.device, c.engine, c.layer or TOTAL, c.before_ms, c.after_ms, c.percent) for c in comparison.changes)
    return _csv(["device", "engine", "layer", "before_ms", "after_ms", "change_percent"], rows)


def choices_csv(devices: Sequence[DeviceChoices]) -> str:
    rows = ((device.device, *row.model_dump().values()) for device in devices for row in device.rows)
    return _csv(["device", *Row.model_fields], rows)


def _csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([headers, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    if isinstance(value, float):
        return round(value, 6)
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
