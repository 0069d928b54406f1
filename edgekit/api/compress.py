import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import ValidationError
from torch import nn

from edgekit.bundle.folder import Bundle, check_destination, publish, staging_folder
from edgekit.bundle.manifest import InputSpec, Manifest, SplitRecord
from edgekit.data.folders import check_readable, fingerprint, read_splits
from edgekit.data.images import load_input
from edgekit.errors import EdgekitError
from edgekit.export.files import DENSE_NAMES, export_and_verify, write_model_files
from edgekit.export.int8 import CALIBRATION_IMAGES
from edgekit.inference.scoring import score
from edgekit.methods import METHODS
from edgekit.models.checks import check_trainable
from edgekit.models.layout import fastest_layout, to_channel_first
from edgekit.models.loading import load_model
from edgekit.models.weights import state_fingerprint
from edgekit.options import CompressSettings, Library
from edgekit.progress import say
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.dense import prepare_dense
from edgekit.training.hardware import best_hardware
from edgekit.training.loop import Trainer
from edgekit.versions import package_versions

_DEFAULTS = CompressSettings()
_RECORDED_PACKAGES = (
    "torch",
    "torchvision",
    "timm",
    "litert-torch",
    "ai-edge-litert",
    "ai-edge-quantizer",
    "onnx",
    "onnxsim",
)


def compress(
    model: str,
    *,
    data: str | Path,
    output: str | Path,
    method: str = _DEFAULTS.method,
    weights: str | Path | None = None,
    rate: float = _DEFAULTS.rate,
    sparsity: float | None = None,
    library: Library = _DEFAULTS.library,
    patterns: int | None = None,
    epochs: int = _DEFAULTS.epochs,
    dense_epochs: int | None = None,
    from_scratch: bool = False,
    input_size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    batch_size: int = _DEFAULTS.batch_size,
    learning_rate: float | None = None,
    flip: bool = _DEFAULTS.flip,
    int8: bool = False,
    seed: int = _DEFAULTS.seed,
    resume: bool = False,
) -> Bundle:
    """Prune and retrain a model on an image folder, and write the bundle `output`."""
    settings = _validated({name: value for name, value in locals().items() if name in CompressSettings.model_fields})
    destination, weights_file = Path(output), None if weights is None else Path(weights)

    # Whatever can fail is tried before any training.
    check_destination(destination)
    splits = read_splits(Path(data))
    torch.manual_seed(seed)
    loaded = load_model(model, weights_file)
    spec = _input_spec(loaded.spec, settings)
    sample = load_input(splits.train.samples[0].path, spec)[None]
    image = to_channel_first(torch.from_numpy(sample))
    is_trained = loaded.is_trained and not from_scratch
    check_trainable(loaded.module, image, len(splits.labels), from_scratch=not is_trained)
    pruning = METHODS[method](loaded.module, image, settings)
    run = settings.model_dump() | {
        "model": _without_folders(model),
        "weights_sha256": state_fingerprint(loaded.module),
        "data_sha256": fingerprint(splits, Path(data)),
    }
    checkpoints = Checkpoints(Path(f"{destination.resolve()}.checkpoints"), run, resume)
    check_readable([sample for split in splits.by_role().values() for sample in split.samples])
    _try_export(loaded.module, sample, int8)

    hardware = dataclasses.replace(best_hardware(), layout=fastest_layout(loaded.module, image))
    say(f"training on {len(splits.train.samples)} images of {len(splits.labels)} classes ({hardware})")
    trainer = Trainer(splits, spec, hardware, checkpoints, settings)
    dense = loaded.module
    try:
        hardware.place_model(dense)
        prepare_dense(dense, is_trained, trainer)
        compressed, compression = pruning.compress(dense, trainer)
    except torch.OutOfMemoryError as error:
        raise EdgekitError(f"{hardware.device} is out of memory; lower --batch-size or --input-size") from error

    with staging_folder(destination) as staged:
        calibration = [load_input(path, spec)[None] for path, _ in trainer.some_samples(CALIBRATION_IMAGES * int8)]
        write_model_files(staged, dense, compressed, sample, calibration)
        scores = score({path.name: path for path in staged.iterdir()}, splits.report.samples, spec)
        manifest = Manifest(
            method=method,
            input=spec,
            labels=splits.labels,
            metrics=scores.metrics,
            difference=scores.difference,
            splits={role: SplitRecord(source=s.source, images=len(s.samples)) for role, s in splits.by_role().items()},
            compression=compression,
            settings=run | {"hardware": str(hardware), "int8": int8},
            versions=package_versions(*_RECORDED_PACKAGES),
        )
        bundle = publish(staged, manifest, destination)
    checkpoints.remove()
    return bundle


def _validated(values: dict[str, Any]) -> CompressSettings:
    if values["method"] not in METHODS:
        raise EdgekitError(f"unknown method {values['method']!r}; there is: {', '.join(METHODS)}")
    try:
        return CompressSettings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise EdgekitError(f"{first['loc'][0]} is {first['input']!r}: {first['msg'].lower()}") from error


def _input_spec(default: InputSpec, settings: CompressSettings) -> InputSpec:
    def per_channel(name: str, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (1, default.channels):
            raise EdgekitError(
                f"{name} has {len(values)} values, but the model's input has {default.channels} channels"
            )
        return values * (default.channels // len(values))

    return InputSpec(
        size=(settings.input_size, settings.input_size) if settings.input_size else default.size,
        mean=per_channel("mean", settings.mean or default.mean),
        std=per_channel("std", settings.std or default.std),
    )


def _without_folders(model: str) -> str:
    """Bundles get passed on, and should not show where their maker keeps files."""
    return Path(model).name if ".py:" in model else model


def _try_export(model: nn.Module, sample: NDArray[np.float32], int8: bool) -> None:
    say("checking that the model can be exported")
    with tempfile.TemporaryDirectory(prefix="edgekit-") as scratch:
        export_and_verify(model, sample, Path(scratch), DENSE_NAMES, [sample] if int8 else [])
