"""A bundle as a benchmark sees it. A task whose files are more than one plain network subclasses this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import Graph, read_graph
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import BACKENDS
from edgekit.deployment.bench.benchmark import Benchmark
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.report.schema import CaptionTimes

ONE_NETWORK_ON_A_GPU = "a GPU measures one network at a time: cut one out with 'edgekit export --point'"


class ModelUnderTest:
    # How many a decoder takes on the sample.
    steps = 0
    # Of several networks in the file, the one that the main benchmark runs.
    point: str | None = None
    why_no_gpu: str | None = None
    why_no_tuning: str | None = None

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def check_backend(self, backend: str) -> None:
        if backend not in BACKENDS:
            raise EdgekitError(f"the backend is {backend!r}: expected {' or '.join(BACKENDS)}")
        if backend == "gpu" and self.why_no_gpu:
            raise EdgekitError(self.why_no_gpu)

    def set_budget(self, ms: float) -> None:
        raise no_points(self.bundle)

    def engines(self, offered: Sequence[Engine]) -> list[Engine]:
        return list(offered)

    @contextmanager
    def running_file(self, name: str) -> Iterator[Path]:
        """The file whose layers run on the sample, when an engine is given the one of this name."""
        yield self.bundle.file(name)

    def graph(self, name: str) -> Graph:
        with self.running_file(name) as path:
            return read_graph(path, is_main_only=not self.steps)

    def measure_parts(
        self, benchmark: Benchmark, delegate_options: Mapping[str, str], files: Mapping[str, Path]
    ) -> dict[str, Any]:
        """Runs benchmarks of its own, and returns more fields for the report."""
        return {}

    def find_fault(self, spec: Engine, results: EngineResults) -> str | None:
        """In what an engine gave besides the outputs that the device has checked."""
        return None

    def caption_times(self, results: EngineResults) -> CaptionTimes | None:
        return None


def no_points(bundle: Bundle) -> EdgekitError:
    return EdgekitError(f"{bundle.folder} has no points to choose from; they come from 'compress --method mixture'")
