"""A captioner on a device, where a run is an encoding and a search."""

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.report.schema import CaptionTimes
from edgekit.tasks.captioning.running import to_text


class CaptionerUnderTest(ModelUnderTest):
    why_no_gpu = "a captioner is measured only on the CPU: leave out --backend gpu"

    def __init__(self, bundle: Bundle, steps: int) -> None:
        super().__init__(bundle)
        self.steps = steps

    def caption_times(self, results: EngineResults) -> CaptionTimes:
        steps, keys = self.steps, ("encoder_ms", "steps_ms", "search_ms")
        encoder, tokens, search = np.median([[stages[key] for key in keys] for stages in results.stages], axis=0)
        text = to_text(results.stages[-1]["words"], self.bundle.manifest.labels)
        return CaptionTimes(
            encoder_ms=encoder, token_ms=tokens / steps, search_ms=search / steps, steps=steps, text=text
        )
