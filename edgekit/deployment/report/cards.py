"""The figures at the top of a report's page."""

from collections.abc import Iterator
from typing import NamedTuple

from edgekit.bundle.folder import DENSE_INT8, MODEL_INT8
from edgekit.bundle.metrics import main_metric
from edgekit.deployment.report import findings
from edgekit.deployment.report.schema import Report


class Card(NamedTuple):
    title: str
    figure: str
    detail: str


def cards(report: Report) -> list[Card]:
    return [*_speed(report), *_accuracy(report), _size(report)]


def _speed(report: Report) -> Iterator[Card]:
    if not report.speedups:
        yield Card("Speed", findings.why_no_speedup(report)[0], "no speed-up is claimed")
        return
    first = report.speedups[0]
    in_int8 = [
        of for of in report.speedups if report.is_like_for_like(of) and report.engine(of.engine).precision == "int8"
    ]
    for speedup in [first, *(of for of in in_int8[:1] if of.engine != first.engine)]:
        title = f"Speed of {speedup.engine} against {report.engine(speedup.baseline).title}"
        interval = f"95% interval {speedup.ci95[0]:.2f} to {speedup.ci95[1]:.2f}"
        ratio = f"{speedup.ratio:.2f}\N{MULTIPLICATION SIGN}"
        yield (
            Card(title, ratio, interval)
            if speedup.is_measurable
            else Card(title, "No measurable gain", f"{ratio}; {interval}")
        )


def _accuracy(report: Report) -> Iterator[Card]:
    if (metric := main_metric(report.metrics)) is None:
        return
    for suffix, kind in {"": "", "_int8": " int8"}.items():
        before, after = (report.metrics.get(key + suffix, {}).get(metric.name) for key in ("dense", "compressed"))
        if after is None:
            continue
        details = [f"dense{kind} {metric.text(before)}"] * (before is not None)
        if change := report.bundle.difference.get(metric.name + suffix):
            value, low, high = (100 * number for number in (change.value, *change.ci95))
            details.append(
                f"{value:+.1f} {metric.unit} ({low:+.1f} to {high:+.1f}){' against its float file' * bool(suffix)}"
            )
        yield Card(f"Accuracy ({metric.title}{kind and ', int8'})", metric.text(after), "; ".join(details))


def _size(report: Report) -> Card:
    bundle = report.bundle
    ratio, baseline = bundle.dense_bytes / bundle.model_bytes, "your file" if bundle.original else "dense"
    change = (
        "the size of"
        if round(ratio, 1) == 1
        else f"{max(ratio, 1 / ratio):.1f} times {'smaller' if ratio > 1 else 'larger'} than"
    )
    detail = f"{change} {baseline} ({bundle.dense_bytes / 1e6:.2f} MB)"
    if (ours := bundle.bytes_of(MODEL_INT8)) and (theirs := bundle.bytes_of(DENSE_INT8)):
        detail += f"; in int8 {ours / 1e6:.2f} MB against {theirs / 1e6:.2f} MB"
    return Card("Size", f"{bundle.model_bytes / 1e6:.2f} MB", detail)
