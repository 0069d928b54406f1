"""What report.json holds. Times are in milliseconds."""

from edgekit.bundle.manifest import Record

FORMAT = 1


class DeviceRecord(Record):
    name: str
    emulated: bool
    cpu: str
    abi: str
    cores: int


class Settings(Record):
    threads: int
    rounds: int
    isa: str


class LayerRecord(Record):
    name: str
    op: str
    sparsity: float | None


class LayerTime(Record):
    name: str
    kernel: str
    median_ms: float
    fused_into: str | None = None


class EngineRecord(Record):
    """`timer` is `runner` for edgekit's C runner, and `python` for a peer that is timed through its wheel."""

    name: str
    file: str
    timer: str
    median_ms: float
    p90_ms: float
    max_abs_error: float
    relative_error: float
    layers_sum_ms: float
    layers: list[LayerTime]
    rounds_ms: list[list[float]]


class Speedup(Record):
    engine: str
    baseline: str
    ratio: float
    ci95: tuple[float, float]


class Skipped(Record):
    name: str
    reason: str


class Report(Record):
    format: int = FORMAT
    device: DeviceRecord
    settings: Settings
    files: dict[str, str]
    metrics: dict[str, dict[str, float]]
    versions: dict[str, str]
    layers: list[LayerRecord]
    engines: list[EngineRecord]
    speedups: list[Speedup]
    skipped: list[Skipped]
