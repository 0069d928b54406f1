from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Manifest
from edgekit.tasks.classification.running import labeller, plain_scorer
from edgekit.tasks.classification.scoring import evaluate, open_models
from edgekit.tasks.predictions import Predictor, RunOptions
from edgekit.tasks.scores import Evaluation, models_of
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job


class Classification(Task):
    def takes(self, job: "Job") -> bool:
        return True

    def compress(self, job: "Job") -> Bundle:
        from edgekit.tasks.classification.compress import LabelledPhotos
        from edgekit.tasks.pipeline import run_pipeline

        job.refuse_options("a classifier with class folders")
        return run_pipeline(LabelledPhotos(job))

    def owns(self, manifest: Manifest) -> bool:
        return True

    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation:
        return evaluate(open_models(models_of(bundle)), bundle.manifest, data)

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        options.refuse_others(bundle)
        return labeller(bundle.manifest, plain_scorer(options.file), options.top)
