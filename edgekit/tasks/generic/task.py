from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from edgekit.bundle.folder import Bundle, sha256
from edgekit.bundle.manifest import Manifest
from edgekit.core.user_code import user_function
from edgekit.data.arrays import is_array_file, read_arrays
from edgekit.data.masks import has_masks
from edgekit.data.photos import has_no_class_folders, read_scoring_photos
from edgekit.tasks.generic.decoder import Decoder, Hints
from edgekit.tasks.generic.scoring import PhotoTest, decoder_for, format_table, score_arrays
from edgekit.tasks.predictions import Predictor, RunOptions
from edgekit.tasks.scores import Evaluation, models_of
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job


@dataclass(frozen=True)
class AnyModel(Task):
    """It needs no labels, since the model is its own teacher."""

    hints: Mapping[str, Any] | None = None

    def takes(self, job: "Job") -> bool:
        from edgekit.tasks.generic.compress import is_classifier

        return is_array_file(job.data) or has_no_class_folders(job.data) or not is_classifier(job)

    def compress(self, job: "Job") -> Bundle:
        from edgekit.tasks.generic.compress import InputArrays, UnlabelledPhotos
        from edgekit.tasks.pipeline import run_pipeline

        hints = Hints(**self.with_hints(job.options).hints or {})
        if is_array_file(job.data):
            return run_pipeline(InputArrays(job, hints))
        return run_pipeline(UnlabelledPhotos(job, replace(hints, has_masks=has_masks(job.data))))

    def owns(self, manifest: Manifest) -> bool:
        return not manifest.labels or "snr_db" in manifest.metrics.get("compressed", {})

    def with_hints(self, hints: Mapping[str, Any]) -> Self:
        functions = {name: user_function(hints[name], name) for name in hints.keys() & {"decode", "score"}}
        return replace(self, hints={**hints, **functions})

    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation:
        manifest, trained_on = bundle.manifest, bundle.manifest.settings.get("data_sha256")
        if is_array_file(data) and (tensors := manifest.tensors):
            arrays = read_arrays(data, [tensor.name for tensor in tensors.inputs], len(tensors.inputs))
            is_held_out = sha256(data) == trained_on
            return score_arrays(models_of(bundle), tensors.inputs, arrays, is_held_out, self._hints(manifest))
        decoder = self._decoder(manifest, data)
        return PhotoTest.of(decoder, read_scoring_photos(data, trained_on), data).run(models_of(bundle))

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        return self._decoder(bundle.manifest, None).predictor(bundle, options)

    def format_scores(self, evaluation: Evaluation) -> str:
        return format_table(evaluation)

    def _hints(self, manifest: Manifest) -> Hints:
        masked = manifest.segmentation
        stored = Hints(ignore_label=masked.ignore_label, has_masks=True) if masked else Hints()
        return replace(stored, **self.hints or {})

    def _decoder(self, manifest: Manifest, data: Path | None) -> Decoder:
        spec, hints = manifest.input or manifest.image, self._hints(manifest)
        shapes = [tensor.shape for tensor in manifest.tensors.outputs] if manifest.tensors else []
        return decoder_for(spec, shapes, replace(hints, has_masks=True) if data and has_masks(data) else hints)
