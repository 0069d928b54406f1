"""Has a device time each level of a Puppet-CNN, beside the same network stored as a conventional CNN."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.bundle.folder import DENSE_ONNX, DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.manifest import LevelRecord, PuppetRecord
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.bundle.tolerance import FP32_TOLERANCE, GENERATED_TOLERANCE
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.bench.benchmark import Benchmark, Candidate
from edgekit.deployment.bench.model_under_test import ONE_NETWORK_ON_A_GPU, ModelUnderTest
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.engines.delegate import GeneratingDelegate
from edgekit.deployment.engines.table import OURS
from edgekit.deployment.report.schema import ConventionalTimes, LevelTimes, StageTimes
from edgekit.tasks.puppet.running import PuppetModel


class PuppetUnderTest(ModelUnderTest):
    why_no_gpu = ONE_NETWORK_ON_A_GPU
    why_no_tuning = "a Puppet-CNN's layers are dense and run on XNNPACK, so it has nothing to tune"

    def __init__(self, bundle: Bundle, puppet: PuppetRecord) -> None:
        super().__init__(bundle)
        self._puppet = puppet

    def engines(self, offered: Sequence[Engine]) -> list[Engine]:
        """Alone, a stock runtime would generate the kernels again for every image, which is no baseline."""
        kept = [spec for spec in offered if spec.uses_delegate or spec.file in (DENSE_TFLITE, DENSE_ONNX)]
        return [GeneratingDelegate(**vars(spec)) if spec.uses_delegate else spec for spec in kept]

    @contextmanager
    def running_file(self, name: str) -> Iterator[Path]:
        if name != MODEL_TFLITE:
            yield self.bundle.file(name)
            return
        with scratch_folder() as scratch:
            path = scratch / name
            path.write_bytes(PuppetModel(self.bundle.file(name)).generate(self._puppet.dense_level))
            yield path

    def measure_parts(
        self, benchmark: Benchmark, delegate_options: Mapping[str, str], files: Mapping[str, Path]
    ) -> dict[str, Any]:
        return {"levels": _measure_levels(self.bundle, self._puppet.levels, benchmark, delegate_options, files)}


def _measure_levels(
    bundle: Bundle,
    levels: Sequence[LevelRecord],
    benchmark: Benchmark,
    delegate_options: Mapping[str, str],
    files: Mapping[str, Path],
) -> list[LevelTimes]:
    """Each in a process of its own, so that the peak memory is that level's."""
    puppet, candidates, baked = PuppetModel(bundle.file(OURS.file)), {}, {}
    start, threads = benchmark.programs.litert_command, benchmark.profile.threads
    with scratch_folder() as scratch:
        for level in levels:
            name = f"level{level.id}"
            baked[f"{name}.tflite"] = path = scratch / name
            path.write_bytes(puppet.generate(level.id))
            expected = LiteModel(path)(benchmark.sample[SAMPLE_INPUT])
            generating = start(OURS.file, threads, "fp32", delegate_options, level=str(level.id))
            candidates[name] = Candidate(name, expected, GENERATED_TOLERANCE, generating)
            candidates[f"{name}-conventional"] = Candidate(
                name, expected, FP32_TOLERANCE, start(f"{name}.tflite", threads, "fp32", None)
            )
        sizes = [path.stat().st_size for path in baked.values()]
        results = benchmark.run(candidates, {**files, **baked}, candidates, with_layers=False, with_stages=True).engines
    return [
        _level_times(level, results[f"level{level.id}"], results[f"level{level.id}-conventional"], size)
        for level, size in zip(levels, sizes, strict=True)
    ]


def _level_times(level: LevelRecord, ours: EngineResults, conventional: EngineResults, size: int) -> LevelTimes:
    def stage_times(kind: str) -> StageTimes:
        runs = [stages[kind] for stages in ours.stages]
        medians = {key: float(np.median([run[key] for run in runs])) for key in runs[0]}
        return StageTimes(total_ms=float(np.median([sum(run.values()) for run in runs])), **medians)

    return LevelTimes(
        **level.model_dump(include={"id", "depth", "flops", "images", "metrics"}),
        first=stage_times("first"),
        cached=stage_times("cached"),
        peak_memory_bytes=json.loads(ours.replies["costs"])["peak_memory_bytes"],
        conventional=ConventionalTimes(
            median_ms=float(np.median(conventional.totals)),
            file_bytes=size,
            **json.loads(conventional.replies["costs"]),
        ),
        **json.loads(ours.replies["check"]),
    )
