"""A captioner on a device, where a run is an encoding and a search."""

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.folder import Bundle, float_tflite
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.report.schema import CaptionTimes
from edgekit.tasks.captioning.running import open_captioner, to_text
from edgekit.tasks.captioning.words import END

_LEAST_PROBABILITY = np.finfo(np.float64).tiny


class CaptionerUnderTest(ModelUnderTest):
    why_no_gpu = "a captioner is measured only on the CPU: leave out --backend gpu"

    def __init__(self, bundle: Bundle, steps: int) -> None:
        super().__init__(bundle)
        self.steps = steps

    def find_fault(self, spec: Engine, results: EngineResults) -> str | None:
        """Rounding may tip a near tie, so the words may be any to which the stock runtime gives that probability."""
        caption, sample = results.stages[-1], self.bundle.sample()
        words = caption["words"] + [END] * caption["has_ended"]

        def logarithms(file: str) -> NDArray[np.float64]:
            found = open_captioner(self.bundle.file(file)).word_probabilities(sample[SAMPLE_INPUT], words)
            return np.log(np.maximum(found, _LEAST_PROBABILITY))

        expected, allowed = logarithms(float_tflite(spec.file)), len(words) * spec.tolerance(sample)
        if spec.precision == "int8":
            exact, expected = expected, logarithms(spec.file)
            # As in `int8_tolerance`, each engine draws the noise of quantising afresh.
            allowed = max(allowed, 2 * np.abs(expected - exact).sum())
        if abs(np.log(max(caption["probability"], _LEAST_PROBABILITY)) - expected.sum()) <= allowed:
            return None
        return (
            f"it gives the caption {to_text(caption['words'], self.bundle.manifest.labels)!r} the probability"
            f" {caption['probability']:.3g}, and stock LiteRT gives it {np.exp(expected.sum()):.3g}"
        )

    def caption_times(self, results: EngineResults) -> CaptionTimes:
        steps, keys = self.steps, ("encoder_ms", "steps_ms", "search_ms")
        encoder, tokens, search = np.median([[stages[key] for key in keys] for stages in results.stages], axis=0)
        text = to_text(results.stages[-1]["words"], self.bundle.manifest.labels)
        return CaptionTimes(
            encoder_ms=encoder, token_ms=tokens / steps, search_ms=search / steps, steps=steps, text=text
        )
