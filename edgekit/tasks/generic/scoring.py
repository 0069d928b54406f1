"""Compares a bundle's files with its dense one, and with the labels where there are any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.manifest import InputSpec, TensorRecord
from edgekit.core.errors import EdgekitError
from edgekit.data.arrays import Arrays
from edgekit.data.folders import Split
from edgekit.deployment.report.table import percent, table
from edgekit.tasks.detection.decoder import Detector
from edgekit.tasks.generic.decoder import Classifier, Decoder, Hints, Shapes
from edgekit.tasks.generic.judges import Fidelity, Judge, judge_files, users_score
from edgekit.tasks.generic.segmentation import Segmenter
from edgekit.tasks.generic.upscaling import Upscaler
from edgekit.tasks.scores import Evaluation, Scores

DECODERS = (Detector, Classifier, Upscaler, Segmenter, Decoder)
_TITLES = {"map": "mAP", "map50": "mAP50", "miou": "mean IoU", "psnr": "PSNR dB", "snr_db": "SNR dB"}
_SHARES = ("map", "map50", "miou", "agreement")


def decoder_for(spec: InputSpec, shapes: Shapes, hints: Hints) -> Decoder:
    return next(decoder for kind in DECODERS if (decoder := kind(spec, shapes, hints)).fits())


@dataclass(frozen=True)
class PhotoTest:
    """Made before any training, so that bad labels are refused first."""

    decoder: Decoder
    split: Split
    judges: Sequence[Judge]

    @classmethod
    def of(cls, decoder: Decoder, split: Split, data: Path) -> "PhotoTest":
        own = decoder.judges([path for path, _ in split.samples], data)
        return cls(decoder, split, [*own, *_judges_of_any(decoder.hints)])

    def run(self, paths: Mapping[str, Path]) -> Evaluation:
        photos = [path for path, _ in self.split.samples]
        scores = judge_files(paths, photos, lambda photo: [self.decoder.input_for(photo)], self.judges)
        return Evaluation.of(self.split.source, len(photos), scores)


def score_arrays(
    paths: Mapping[str, Path], inputs: Sequence[TensorRecord], arrays: Arrays, is_held_out: bool, hints: Hints
) -> Evaluation:
    rows = arrays.split()[1] if is_held_out else range(len(arrays))
    scores = score_rows(paths, inputs, arrays, rows, hints)
    return Evaluation.of("held-out rows" if is_held_out else "whole file", len(rows), scores)


def score_rows(
    paths: Mapping[str, Path], inputs: Sequence[TensorRecord], arrays: Arrays, rows: Sequence[int], hints: Hints
) -> Scores:
    def inputs_of(row: int) -> list[NDArray[Any]]:
        return [_as_input(array[row : row + 1], of) for array, of in zip(arrays.inputs, inputs, strict=True)]

    return judge_files(paths, rows, inputs_of, _judges_of_any(hints))


def _judges_of_any(hints: Hints) -> list[Judge]:
    return [*([users_score(hints.score)] if hints.score else []), Fidelity()]


def _as_input(example: NDArray[Any], wanted: TensorRecord) -> NDArray[Any]:
    """Images come channel-first, as PyTorch and ONNX have them, unless only the other layout fits."""
    forms = (
        [example.transpose(0, 2, 3, 1)] if len(wanted.shape) == example.ndim == 4 and "float" in wanted.dtype else []
    )
    for form in (*forms, example):
        if list(form.shape) == wanted.shape:
            return np.ascontiguousarray(form, wanted.dtype)
    raise EdgekitError(f"the input {wanted.name} has the shape {tuple(wanted.shape)}, and an example {example.shape}")


def format_table(evaluation: Evaluation) -> str:
    def cell(name: str, value: float | None) -> str:
        if name in _SHARES or value is None:
            return percent(value)
        return f"{value:.2f}" if name in _TITLES else f"{value:.4g}"

    metrics = {key: of for key, of in evaluation.metrics.items() if of}
    names = list(metrics.get("compressed", {}))
    rows = [[key.replace("_", " "), *(cell(name, of.get(name)) for name in names)] for key, of in metrics.items()]
    headers = [f"{evaluation.split.images} examples ({evaluation.split.source})", *(_TITLES.get(n, n) for n in names)]
    return table(headers, rows, numbers=range(1, len(headers)))
