from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgekit.bundle.folder import MODEL_INT8, Bundle
from edgekit.bundle.graph import stage_names
from edgekit.bundle.litert import Array
from edgekit.bundle.manifest import Manifest
from edgekit.bundle.overlap import check_not_the_source
from edgekit.data.images import load_input, read_image
from edgekit.data.masks import read_scoring_masks
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.tasks.classification.running import Scorer, labeller, plain_scorer
from edgekit.tasks.classification.scoring import evaluate, open_models
from edgekit.tasks.mixture.measuring import MixtureUnderTest
from edgekit.tasks.mixture.points import find_point, most_accurate_within
from edgekit.tasks.mixture.running import NEVER, Signatures, labels_at, score_masks
from edgekit.tasks.mixture.summary import format_mixture
from edgekit.tasks.painting import PictureWriter, painted
from edgekit.tasks.predictions import Prediction, Predictor, RunOptions, ranked
from edgekit.tasks.scores import Evaluation, models_of
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job


class Mixtures(Task):
    """Also the bundle of one point that was cut out of a mixture."""

    def takes(self, job: "Job") -> bool:
        return job.settings.method == "mixture"

    def compress(self, job: "Job") -> Bundle:
        from edgekit.tasks.mixture.compress import compress_mixture

        return compress_mixture(job)

    def owns(self, manifest: Manifest) -> bool:
        return bool(manifest.points)

    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation:
        manifest, paths = bundle.manifest, models_of(bundle)
        if manifest.segmentation is None:
            return evaluate(open_models(paths), manifest, data)
        ignored, trained_on = manifest.segmentation.ignore_label, manifest.settings.get("data_sha256")
        split, masks = read_scoring_masks(data, ignored, len(manifest.labels), trained_on, manifest.labels)
        return Evaluation.of(split.source, len(split.samples), score_masks(paths, split.samples, masks, manifest.image))

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        manifest, spec, scorer = bundle.manifest, bundle.manifest.image, _scorer(bundle, options)
        if manifest.segmentation is None:
            options.refuse_others(bundle, "point")
            return labeller(manifest, scorer, options.top)
        options.refuse_others(bundle, "point", "output")
        writer = PictureWriter(options.mask_folder, options.photos, "mask")

        def segment(file: str | Path) -> Prediction:
            photo = Path(file)
            scores, source = scorer(load_input(photo, spec)[None])
            labels = labels_at(scores, read_image(photo).size[::-1])
            shares = (np.bincount(labels.ravel()) / labels.size).astype(np.float32)
            mask = writer.write(painted(labels), photo)
            return ranked(photo, manifest.labels, shares, options.top, **source, mask=str(mask))

        return segment

    def summary(self, bundle: Bundle) -> str:
        return format_mixture(bundle)

    def under_test(self, bundle: Bundle) -> ModelUnderTest:
        mixture = bundle.manifest.mixture
        return MixtureUnderTest(bundle, mixture) if mixture else ModelUnderTest(bundle)

    def cut(self, bundle: Bundle, point: str | None, max_flops: float | None, destination: Path) -> Bundle:
        from edgekit.tasks.mixture.bundles import export_point

        chosen = find_point(bundle, str(point)) if max_flops is None else most_accurate_within(bundle, max_flops)
        check_not_the_source(destination, bundle, "mixture")
        return export_point(bundle, chosen, destination)


def _scorer(bundle: Bundle, options: RunOptions) -> Scorer:
    point = None if options.point is None else find_point(bundle, options.point)
    if (mixture := bundle.manifest.mixture) is None:
        return plain_scorer(options.file)
    # The int8 file has no stages.
    if point is None and (not mixture.early_exit.is_offered or options.file.name == MODEL_INT8):
        point = find_point(bundle, mixture.default_point)
    signatures = Signatures(options.file)
    names, threshold = ([point.id], NEVER) if point else (stage_names(mixture.depth), mixture.early_exit.threshold)

    def with_exit(image: Array) -> tuple[Array, dict[str, Any]]:
        outcome = signatures.run(names, image, threshold)
        return outcome.scores, {"exit": point.exit if point else outcome.exit}

    return with_exit
