"""What was asked for, and the steps that every task takes."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import InputSpec, SplitRecord
from edgekit.data.folders import Splits
from edgekit.errors import EdgekitError
from edgekit.models.layout import fastest_layout
from edgekit.models.weights import state_fingerprint
from edgekit.options import CompressSettings
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware, best_hardware
from edgekit.versions import package_versions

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
FROM_SCRATCH_NORMALISATION = {"mean": (0.5,) * 3, "std": (0.25,) * 3}
# For a model trained from scratch, larger images are scaled down unless --input-size says otherwise.
LARGEST_DEFAULT_SIDE = 64


@dataclass(frozen=True)
class Job:
    model: str
    weights: Path | None
    data: Path
    destination: Path
    settings: CompressSettings
    resume: bool

    def with_defaults(self, defaults: Mapping[str, int]) -> "Job":
        """For those of the settings that the user left open."""
        left_open = defaults.keys() & CompressSettings.model_fields.keys() - self.settings.model_fields_set
        return dataclasses.replace(self, settings=self.settings.model_copy(update={n: defaults[n] for n in left_open}))

    def input_spec(self, default: InputSpec) -> InputSpec:
        def per_channel(name: str, values: tuple[float, ...]) -> tuple[float, ...]:
            if len(values) not in (1, default.channels):
                raise EdgekitError(
                    f"{name} has {len(values)} values, but the model's input has {default.channels} channels"
                )
            return values * (default.channels // len(values))

        side = self.settings.input_size
        return InputSpec(
            size=(side, side) if side else default.size,
            mean=per_channel("mean", self.settings.mean or default.mean),
            std=per_channel("std", self.settings.std or default.std),
        )

    def describe(self, module: nn.Module, data_fingerprint: str) -> dict[str, Any]:
        """All that shapes the result."""
        return self.settings.model_dump() | {
            "model": without_folders(self.model),
            "weights_sha256": state_fingerprint(module),
            "data_sha256": data_fingerprint,
        }

    def checkpoints(self, run: dict[str, Any]) -> Checkpoints:
        return Checkpoints(Path(f"{self.destination.resolve()}.checkpoints"), run, self.resume)


def without_folders(model: str) -> str:
    """Bundles get passed on, and should not show where their maker keeps files."""
    return Path(model).name if ".py:" in model else model


def hardware_for(model: nn.Module, image: Tensor) -> Hardware:
    return dataclasses.replace(best_hardware(), layout=fastest_layout(model, image))


@contextmanager
def memory_explained(hardware: Hardware) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise EdgekitError(f"{hardware.device} is out of memory; lower --batch-size or --input-size") from error


def split_records(splits: Splits) -> dict[str, SplitRecord]:
    return {role: SplitRecord(source=of.source, images=len(of.samples)) for role, of in splits.by_role().items()}


def recorded_versions(*more: str) -> dict[str, str]:
    return package_versions(*_RECORDED_PACKAGES, *more)
