"""From the runs of the engines that finished to the parts of a report."""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from edgekit.bundle.folder import MODEL_TFLITE
from edgekit.bundle.graph import STEP, Graph
from edgekit.core.errors import printable
from edgekit.deployment.bench.gpu import gpu_record
from edgekit.deployment.bench.layers import SEARCH, layer_times, layers_of_events
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.deployment.bench.records import EngineResults, Results
from edgekit.deployment.bench.speedup import Rounds, speedup
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.report.schema import BundleRecord, EngineRecord, LayerRecord, Speedup


class Summary:
    def __init__(self, model: ModelUnderTest, specs: Sequence[Engine], results: Results, backend: str) -> None:
        self._is_about_gpu = backend == "gpu"
        self._model, self._bundle, self._specs, self._results = model, model.bundle, specs, results.engines
        self._graphs = {name: model.graph(name) for name in {spec.file for spec in specs if spec.is_litert}}

    def bundle(self) -> BundleRecord:
        manifest, folder, settings = self._bundle.manifest, self._bundle.folder, self._bundle.manifest.settings
        return BundleRecord(
            name=printable(folder.resolve().name),
            model=re.split(r"[/\\]", str(settings["model"]).rstrip("/\\"))[-1] if settings.get("model") else None,
            model_sha256=settings.get("weights_sha256"),
            data_sha256=settings.get("data_sha256"),
            scored_examples=split.images if (split := manifest.splits.get("report")) else None,
            rate=manifest.compression.rate,
            decoder_rate=manifest.compression.decoder_rate,
            point=self._model.point,
            model_bytes=(folder / MODEL_TFLITE).stat().st_size,
            dense_bytes=(folder / manifest.baseline_file).stat().st_size,
            original=manifest.original,
            difference=manifest.difference,
            file_bytes={spec.file: (folder / spec.file).stat().st_size for spec in self._specs},
        )

    def layers(self) -> list[LayerRecord]:
        layers = self._graphs[MODEL_TFLITE].layers()
        return [LayerRecord(name=layer.name, op=layer.main.operation, sparsity=layer.sparsity) for layer in layers]

    def engines(self, checked_shares: Mapping[str, float]) -> list[EngineRecord]:
        return [self._engine(spec, checked_shares[spec.name]) for spec in self._specs]

    def speedups(self) -> list[Speedup]:
        return self._compare(lambda results: results.totals)

    def token_speedups(self) -> list[Speedup]:
        return self._compare(lambda results: [[stages["steps_ms"]] for stages in results.stages])

    def count_tuned_layers(self, tuning: bytes) -> int | None:
        """How many of the file's tilings ran, or None if it has none."""
        verdicts = [verdict for spec in self._specs for verdict in self._results[spec.name].placement["verdicts"]]
        wanted = set(re.findall(rb"^\s*([^\s#]+)\s+([^\s#]+/\d+)", tuning, re.MULTILINE))
        ran = {(verdict["key"].encode(), verdict["tiling"].encode()) for verdict in verdicts if "key" in verdict}
        return len(wanted & ran) if wanted else None

    def layer_names_text(self) -> str:
        """For the app's own table: a line for each engine, with its name and then the layer of each event."""
        rows = []
        for spec in self._specs:
            results = self._results[spec.name]
            layers = layers_of_events(self._graph(spec), results.placement, results.profiles[-1])
            rows.append("\t".join([spec.name, *map(printable, layers)]) + "\n")
        return "".join(rows)

    def _compare(self, times: Callable[[EngineResults], Rounds]) -> list[Speedup]:
        speedups = []
        real = [spec for spec in self._specs if not self._results[spec.name].placement.get("gpu", {}).get("software")]
        subjects = [spec for spec in real if spec.is_ours and spec.on_gpu == self._is_about_gpu]
        for ours, baseline in itertools.product(subjects, real):
            if baseline not in subjects:
                ratio, interval = speedup(times(self._results[ours.name]), times(self._results[baseline.name]))
                speedups.append(Speedup(engine=ours.name, baseline=baseline.name, ratio=ratio, ci95=interval))
        return speedups

    def _graph(self, spec: Engine) -> Graph:
        return self._graphs.get(spec.file, self._graphs[MODEL_TFLITE])

    def _engine(self, spec: Engine, checked_share: float) -> EngineRecord:
        results = self._results[spec.name]
        layers = layer_times(self._graph(spec), results.placement, results.profiles)
        if caption := self._model.caption_times(results):
            repeated = {SEARCH, *(node.layer for node in self._graph(spec).nodes.values() if node.signature == STEP)}
            layers = [
                layer.model_copy(update={"median_ms": layer.median_ms / caption.steps, "calls": caption.steps})
                if layer.name in repeated
                else layer
                for layer in layers
            ]
        return EngineRecord(
            name=spec.name,
            file=spec.file,
            precision=spec.precision,
            median_ms=float(np.median(results.totals)),
            p90_ms=float(np.percentile(results.totals, 90)),
            layers_sum_ms=sum(layer.median_ms * layer.calls for layer in layers),
            layers=layers,
            caption=caption,
            gpu=gpu_record(self._graph(spec), results.placement),
            rounds_ms=results.totals,
            checked_share=checked_share,
            runs_original=bool(self._bundle.manifest.original)
            and (spec.is_litert, spec.uses_delegate, spec.file) == (True, False, self._bundle.manifest.baseline_file),
            **json.loads(results.replies["check"]),
            **json.loads(results.replies["costs"]),
        )
