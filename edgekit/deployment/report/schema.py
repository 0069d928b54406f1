"""What report.json holds. Times are in milliseconds."""

import math
from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE
from edgekit.bundle.manifest import Difference, EarlyExit, Original
from edgekit.core.records import Record

FORMAT = 1
REPORT_JSON, REPORT_HTML = "report.json", "report.html"


class DeviceRecord(Record):
    name: str
    emulated: bool
    cpu: str
    abi: str
    cores: int
    core_tiers: list[list[int]] = []
    model: str | None = None
    android_api: int | None = None
    runs_in: str | None = None


class DeviceState(Record):
    cpu_celsius: float | None = None
    core_mhz: dict[int, int] = {}
    battery_percent: int | None = None
    battery_celsius: float | None = None
    charging: bool | None = None
    thermal_status: int | None = None  # Android's, from 0 for none to 6 for shutting down


class RoundRecord(Record):
    """`slowdown` is the reference workload's, against the start. `khz` is zero where it is not known.

    It is not `measured` if its core could not be had. The round is then `throttled` if the core was there before.
    """

    slowdown: float
    measured: bool = True
    throttled: bool
    counts: bool
    khz: int


class Conditions(Record):
    wanted_cores: list[int]
    cores: list[int]
    before: DeviceState
    after: DeviceState
    rounds: list[RoundRecord]
    screen_slept: bool = False


class BundleRecord(Record):
    """`model` is what was compressed, as the user named it. The hashes are of its weights, and of the data."""

    name: str
    model: str | None = None
    model_sha256: str | None = None
    data_sha256: str | None = None
    scored_examples: int | None = None
    rate: float
    decoder_rate: float | None = None
    point: str | None = None  # the one of a mixture's that the engines run
    model_bytes: int
    dense_bytes: int  # of the user's own file, if there is an original
    original: Original | None = None
    difference: dict[str, Difference]
    file_bytes: dict[str, int] = {}

    @property
    def title(self) -> str:
        return f"{self.model} ({self.name})" if self.model and self.model != self.name else self.name

    def bytes_of(self, file: str) -> int | None:
        """An earlier release recorded only two."""
        baseline = self.original.file if self.original else DENSE_TFLITE
        return ({baseline: self.dense_bytes, MODEL_TFLITE: self.model_bytes} | self.file_bytes).get(file)


class Settings(Record):
    threads: int
    rounds: int
    isa: str
    profile: str
    backend: str = "cpu"
    tuned_layers: int | None = None  # how many of a tuning file's tilings ran


class LayerRecord(Record):
    name: str
    op: str
    sparsity: float | None


class LayerTime(Record):
    """`median_ms` is for one of its `calls`: a layer of a captioner's step has one for each word."""

    name: str
    kernel: str
    median_ms: float
    fused_into: str | None = None
    reason: str | None = None
    tiling: str | None = None
    calls: int = 1


class CaptionTimes(Record):
    """A caption takes the encoder's time, and then `steps` times a token's and its search's."""

    encoder_ms: float
    token_ms: float
    search_ms: float
    steps: int
    text: str


class Op(Record):
    layer: str
    op: str


class GpuRecord(Record):
    """`software` marks a driver that runs on the CPU. `share` is of the dense multiply-adds."""

    name: str
    api: str
    driver: str
    software: bool
    precision: str
    share: float
    cpu_ops: list[Op]


class EngineRecord(Record):
    name: str
    file: str
    precision: str
    median_ms: float
    p90_ms: float
    max_abs_error: float
    relative_error: float
    load_ms: float
    first_inference_ms: float
    peak_memory_bytes: int
    layers_sum_ms: float
    layers: list[LayerTime]
    rounds_ms: list[list[float]]
    caption: CaptionTimes | None = None
    gpu: GpuRecord | None = None
    checked_share: float = 1  # of its output values; the others are not finite or hang on a near-tie
    runs_original: bool = False

    @property
    def is_software(self) -> bool:
        return bool(self.gpu and self.gpu.software)

    @property
    def title(self) -> str:
        share = self.gpu.share if self.gpu else 1
        marks = " (your file)" * self.runs_original + " (SOFTWARE)" * self.is_software
        return self.name + marks + f" ({1 - share:.0%} on the CPU)" * (share < 0.99)


class Speedup(Record):
    engine: str
    baseline: str
    ratio: float
    ci95: tuple[float, float]

    @property
    def is_measurable(self) -> bool:
        return not self.ci95[0] <= 1 <= self.ci95[1]


class PointTimes(Record):
    id: str
    flops: int
    exit: int
    metrics: dict[str, float]
    validation: dict[str, float]
    median_ms: float
    p90_ms: float
    max_abs_error: float
    relative_error: float


class EarlyExitTimes(EarlyExit):
    """`exits_ms` has the time up to each exit, and `mean_ms` weighs them by `shares`."""

    exits_ms: list[float]
    mean_ms: float
    sample_exit: int
    sample_ms: float


class StageTimes(Record):
    """Generation includes loading the generated model."""

    complexity_ms: float
    generation_ms: float
    backbone_ms: float
    total_ms: float


class ConventionalTimes(Record):
    median_ms: float
    load_ms: float
    first_inference_ms: float
    peak_memory_bytes: int
    file_bytes: int


class LevelTimes(Record):
    id: int
    depth: int
    flops: int
    images: int
    metrics: dict[str, dict[str, float]]
    first: StageTimes
    cached: StageTimes
    peak_memory_bytes: int
    max_abs_error: float
    relative_error: float
    conventional: ConventionalTimes


class Budget(Record):
    """`point` is None if none fits, or if the device is emulated."""

    ms: float
    point: str | None
    fastest: str
    # Whether the point, or failing that the fastest, is meant in int8.
    is_int8: bool = False


class Skipped(Record):
    name: str
    reason: str


class Report(Record):
    format: int = FORMAT
    device: DeviceRecord
    settings: Settings
    conditions: Conditions
    bundle: BundleRecord
    files: dict[str, str]
    metrics: dict[str, dict[str, float]]
    versions: dict[str, str]
    layers: list[LayerRecord]
    engines: list[EngineRecord]
    speedups: list[Speedup]
    token_speedups: list[Speedup] = []
    points: list[PointTimes] = []
    int8_points: list[PointTimes] = []
    early_exit: EarlyExitTimes | None = None
    budget: Budget | None = None
    levels: list[LevelTimes] = []
    skipped: list[Skipped]
    others: list["Report"] = []

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if fault := next(self._faults(), None):
            raise ValueError(fault)
        return self

    def _faults(self) -> Iterator[str]:
        names = [engine.name for engine in self.engines]
        if not names or len(set(names)) < len(names):
            yield "it must have engines, each with a name of its own"
        for speedup in (*self.speedups, *self.token_speedups):
            for name in {speedup.engine, speedup.baseline}.difference(names):
                yield f"a speed-up names the engine {name!r}, which is not among its engines"
        for engine in self.engines:
            if not (0 < engine.median_ms < math.inf and 0 < engine.p90_ms < math.inf):
                yield f"the times of {engine.name!r} are not positive numbers"
        points = [point.id for point in self.points]
        if self.budget and not {self.budget.point or self.budget.fastest, self.budget.fastest} <= set(points):
            yield "its budget names a point that is not among its points"
        needs_int8 = self.int8_points or (self.budget and self.budget.is_int8)
        if needs_int8 and [point.id for point in self.int8_points] != points:
            yield "its points in int8 are not its points"
        if bool(points) != bool(self.early_exit):
            yield "a mixture's report has both points and an early exit"
        if not all(point.metrics and point.validation for point in (*self.points, *self.int8_points)):
            yield "a point has no score"
        if (exits := self.early_exit) and not (exits.metrics and len(exits.shares) == len(exits.exits_ms)):
            yield "its early exit needs a score, and a time for each share"

    def per_device(self) -> list["Report"]:
        return [self, *self.others]

    def speedups_of(self, engine: str | None = None) -> list[Speedup]:
        """By default the first engine's, which the report is about."""
        return [speedup for speedup in self.speedups if speedup.engine == (engine or self.engines[0].name)]

    def engine(self, name: str) -> EngineRecord:
        return next(engine for engine in self.engines if engine.name == name)

    def is_like_for_like(self, speedup: Speedup) -> bool:
        return self.engine(speedup.engine).precision == self.engine(speedup.baseline).precision

    def speedup_over(self, baseline: str) -> Speedup | None:
        """That of edgekit in the baseline's own precision, if it ran in that."""
        found = [speedup for speedup in self.speedups if speedup.baseline == baseline]
        return next(filter(self.is_like_for_like, found), found[0] if found else None)
