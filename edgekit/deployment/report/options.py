"""Each way to ship a model that a report has measured: one file in one engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgekit.bundle.metrics import METRICS, SCORED_FILES, Metric
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.report.schema import EngineRecord, Report, Speedup

# Two runs on one device differ by about this much, which an interval from within each cannot show.
BETWEEN_RUNS = 1.05
_STOCK_KERNELS = {"xnnpack", "litert"}
_KEY_OF_FILE = {file: key for key, file in SCORED_FILES.items()}


@dataclass(frozen=True, eq=False)
class Option:
    report: Report
    engine: EngineRecord
    score: float | None

    @property
    def ms(self) -> float:
        return self.engine.median_ms

    @property
    def file_bytes(self) -> int | None:
        return self.report.bundle.bytes_of(self.engine.file)

    @property
    def uses_delegate(self) -> bool:
        """Not if it was loaded but left every layer to LiteRT."""
        kernels = {layer.kernel.partition("/")[0] for layer in self.engine.layers} - {""}
        is_idle = bool(kernels) and kernels <= _STOCK_KERNELS
        return self.engine.name.startswith("edgekit") and not is_idle

    @property
    def is_the_users_file(self) -> bool:
        original = self.report.bundle.original
        return original is not None and _hash(self.report, self.engine) == self.report.files.get(original.file)

    @property
    def is_compressed(self) -> bool:
        return self.engine.file.startswith("model.") and not self.is_the_users_file

    @property
    def needs_edgekit(self) -> bool:
        return self.uses_delegate or self.is_compressed

    @property
    def kind(self) -> str:
        """Of its file, as in "dense int8"."""
        return ("compressed" if self.is_compressed else "dense") + " int8" * (self.engine.precision == "int8")

    def speedup_over(self, other: "Option") -> Speedup:
        are_paired = self.report is other.report
        for recorded in self.report.speedups_of(self.engine.name):
            if are_paired and recorded.baseline == other.engine.name:
                return recorded
        _, (low, high) = speedup(self.engine.rounds_ms, other.engine.rounds_ms, are_paired)
        ci95 = (low, high) if are_paired else (low / BETWEEN_RUNS, high * BETWEEN_RUNS)
        return Speedup(engine=self.engine.name, baseline=other.engine.name, ratio=other.ms / self.ms, ci95=ci95)


def metric_of(reports: Sequence[Report]) -> Metric | None:
    """The most telling of those that the most reports have."""
    counts = {name: sum(name in report.metrics.get("compressed", {}) for report in reports) for name in METRICS}
    name = max(counts, key=counts.__getitem__)
    return METRICS[name] if counts[name] else None


def are_of_one_model(reports: Sequence[Report]) -> bool:
    first, *others = (
        {report.bundle.model_sha256, *(digest for file, digest in report.files.items() if file.endswith(".tflite"))}
        - {None}
        for report in reports
    )
    return all(first & other for other in others)


def options_of(reports: Sequence[Report], metric: Metric | None) -> list[Option]:
    """Fastest first. A file with no score takes the one that another report has for the same bytes."""
    runs = [(report, engine) for report in reports for engine in report.engines if not engine.is_software]
    own = [(_hash(report, engine), _score(report.metrics, engine, metric)) for report, engine in runs]
    shared = {file: score for file, score in own if file and score is not None}
    options = [
        Option(report, engine, shared.get(file or "") if score is None else score)
        for (report, engine), (file, score) in zip(runs, own, strict=True)
    ]
    return sorted(options, key=lambda option: option.ms)


def _hash(report: Report, engine: EngineRecord) -> str | None:
    return report.files.get(engine.file)


def _score(metrics: Mapping[str, Mapping[str, float]], engine: EngineRecord, metric: Metric | None) -> float | None:
    """An ONNX file was checked to give what its TFLite twin does, and so was the user's own file."""
    if metric is None or metric.name not in metrics.get("compressed", {}):
        return None
    key = _KEY_OF_FILE.get(engine.file.replace(".onnx", ".tflite"), "dense")
    score = metrics.get(key, {}).get(metric.name, metric.exact if key == "dense" else None)
    return None if score is None or math.isnan(score) else score
