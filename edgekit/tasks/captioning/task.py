from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgekit.bundle.folder import SEEN_CAPTIONS, Bundle
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CAPTIONERS
from edgekit.data.images import load_input
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.deployment.report.table import percent, table
from edgekit.tasks.captioning.data import read_scoring_captions
from edgekit.tasks.captioning.measuring import CaptionerUnderTest
from edgekit.tasks.captioning.running import open_captioner, to_text
from edgekit.tasks.predictions import Guess, Prediction, Predictor, RunOptions
from edgekit.tasks.scores import Evaluation, models_of
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job


class Captioning(Task):
    def takes(self, job: "Job") -> bool:
        return job.model in CAPTIONERS

    def compress(self, job: "Job") -> Bundle:
        from edgekit.tasks.captioning.compress import compress_captioner

        return compress_captioner(job)

    def owns(self, manifest: Manifest) -> bool:
        return manifest.captioning is not None

    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation:
        from edgekit.tasks.captioning.scoring import score_captions

        manifest, paths, seen = bundle.manifest, models_of(bundle), np.load(bundle.file(SEEN_CAPTIONS))
        split = read_scoring_captions(data, manifest.settings.get("data_sha256"))
        scores = score_captions(paths, seen, split.images, manifest.image, manifest.labels)
        return Evaluation.of(split.source, len(split.images), scores)

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        manifest, spec, beam = bundle.manifest, bundle.manifest.image, options.beam
        assert manifest.captioning
        options.refuse_others(bundle, "beam")
        if options.top != 1:
            raise EdgekitError("a captioner gives one caption for each image, so --top does not apply")
        if beam is not None and not 1 <= beam <= manifest.captioning.beam:
            raise EdgekitError(f"beam is {beam}: this bundle was exported for 1 to {manifest.captioning.beam}")
        model = open_captioner(options.file)

        def caption(file: str | Path) -> Prediction:
            decoded = model.caption(load_input(Path(file), spec)[None], beam)
            guess = Guess(label=to_text(decoded.words, manifest.labels), probability=decoded.probability)
            return Prediction(file=str(file), top=[guess], caption=guess.label, **guess.model_dump())

        return caption

    def format_scores(self, evaluation: Evaluation) -> str:
        split, titles = evaluation.split, {"cider": "paired difference in CIDEr", "cider_int8": "int8 against fp32"}
        rows = [
            [
                name.replace("_", " "),
                f"{of['bleu4']:.3f}",
                f"{of['cider']:.3f}",
                f"{of['caption_words']:.1f}",
                percent(of["novel_captions"]),
            ]
            for name, of in evaluation.metrics.items()
        ]
        headers = [f"{split.images} images ({split.source})", "BLEU-4", "CIDEr", "words", "not seen in training"]
        changes = (
            f"{titles[name]}: {of.value:+.3f} (95% interval {of.ci95[0]:+.3f} to {of.ci95[1]:+.3f})"
            for name, of in evaluation.difference.items()
            if name in titles
        )
        return "\n".join([table(headers, rows, range(1, 5)), *changes])

    def under_test(self, bundle: Bundle) -> ModelUnderTest:
        assert bundle.manifest.captioning
        return CaptionerUnderTest(bundle, bundle.manifest.captioning.sample_steps)
