"""What was asked for, and the steps that every task takes."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
import torch
from torch import Tensor, nn

from edgekit.bundle.folder import RECIPE, Bundle, publish, staging_folder
from edgekit.bundle.manifest import InputSpec, Manifest, SplitRecord
from edgekit.core.errors import SMALLER_BATCHES, EdgekitError, OutOfMemoryError, enough_memory, explained
from edgekit.core.locks import exclusive
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import CompressSettings, Goal, first_flag
from edgekit.core.versions import package_versions
from edgekit.data.folders import Split, Splits
from edgekit.export.float16 import SampleRunner, run_main_graph, store_in_float16
from edgekit.export.sources import load_source
from edgekit.models.layout import fastest_layout
from edgekit.models.loading import LoadedModel
from edgekit.models.weights import state_fingerprint
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints, earlier_run
from edgekit.training.hardware import Hardware, best_hardware
from edgekit.training.trials import Stopwatch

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
    """`recipe` has the arguments that would make this bundle again, but for paths."""

    model: str
    weights: Path | None
    data: Path
    destination: Path
    settings: CompressSettings
    resume: bool
    trust_pickle: bool = False
    recipe: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    float16: bool = False
    int8: bool = False
    goal: Goal = dataclasses.field(default_factory=Goal)
    # For a goal.
    stopwatch: Stopwatch | None = None
    # The arguments that only one task takes.
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    _loaded: dict[str, LoadedModel] = dataclasses.field(default_factory=dict)

    def with_defaults(self, defaults: Mapping[str, object]) -> "Job":
        """For those of the settings that the user left open."""
        left_open = defaults.keys() & CompressSettings.model_fields.keys() - self.settings.model_fields_set
        return dataclasses.replace(self, settings=self.settings.model_copy(update={n: defaults[n] for n in left_open}))

    def with_chosen(self, chosen: Mapping[str, object]) -> "Job":
        """For settings that edgekit chooses by the model. A run that began with others goes on as it began."""
        earlier = self.earlier_run()
        values = {name: value if earlier is None else earlier.get(name) for name, value in chosen.items()}
        recipe = {**self.recipe, **{name: value for name, value in values.items() if value is not None}}
        return dataclasses.replace(self, settings=self.settings.model_copy(update=values), recipe=recipe)

    def earlier_run(self) -> dict[str, Any] | None:
        """The description of the run that this one resumes."""
        return ranks.from_leader(lambda: earlier_run(self._checkpoint_folder)) if self.resume else None

    def refuse_options(self, title: str) -> None:
        if self.options:
            raise EdgekitError(f"{first_flag(self.options)} does not apply to {title}")

    def input_spec(self, default: InputSpec) -> InputSpec:
        def per_channel(name: str, values: tuple[float, ...]) -> tuple[float, ...]:
            if len(values) not in (1, default.channels):
                raise EdgekitError(
                    f"{name} has {len(values)} values, but the model's input has {default.channels} channels"
                )
            return values * (default.channels // len(values))

        resize = self.settings.resize
        return InputSpec(
            size=self.settings.size or default.size,
            mean=per_channel("mean", self.settings.mean or default.mean),
            std=per_channel("std", self.settings.std or default.std),
            stretch=default.stretch if resize is None else resize == "stretch",
            letterbox=default.letterbox if resize is None else resize == "letterbox",
            bgr=self.settings.bgr or default.bgr,
        )

    def describe(self, module: nn.Module, data_fingerprint: str) -> dict[str, Any]:
        """All that shapes the result."""
        return self.settings.model_dump() | {
            "model": without_folders(self.model),
            "weights_sha256": state_fingerprint(module),
            "data_sha256": data_fingerprint,
        }

    def checkpoints(self, run: dict[str, Any]) -> Checkpoints:
        return Checkpoints(self._checkpoint_folder, run, self.resume)

    @property
    def _checkpoint_folder(self) -> Path:
        return Path(f"{self.destination.resolve()}.checkpoints")

    def load(self, model: str) -> LoadedModel:
        if model not in self._loaded:
            self._loaded[model] = load_source(model, self.weights, self.trust_pickle, self.settings.size)
        return self._loaded[model]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Holds the destination from the start, since two runs would share their checkpoints too."""
        torch.manual_seed(self.settings.seed)
        with (
            enough_memory(SMALLER_BATCHES),
            ranks.joined(),
            exclusive(self.destination.resolve()) if ranks.is_leader() else nullcontext(),
        ):
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """The folder to fill, in one that may take scratch files."""
        if ranks.is_leader():
            with staging_folder(self.destination) as staged:
                yield staged
        else:
            with scratch_folder() as scratch:
                yield Path(tempfile.mkdtemp(dir=scratch))

    def store_weights(self, staged: Path, run: SampleRunner = run_main_graph) -> None:
        """In float16 if that was asked for. It comes before scoring, so that the scores are those of the files."""
        for note in store_in_float16(staged, run) if self.float16 else ():
            say(note)

    def publish(self, staged: Path, export: Callable[[], Manifest], checkpoints: Checkpoints | None = None) -> Bundle:
        """`export` fills the folder."""

        def write() -> Bundle:
            manifest = export()
            if self.recipe:
                with explained(f"cannot write in {staged.parent}"):
                    (staged / RECIPE).write_text(tomli_w.dumps(self.recipe), encoding="utf-8", errors="replace")
            bundle = publish(staged, manifest, self.destination)
            if checkpoints:
                checkpoints.remove()
            return bundle

        return ranks.from_leader(write)


def without_folders(model: str) -> str:
    """Bundles get passed on, and should not show where their maker keeps files."""
    return model if model.startswith(("timm:", "torchvision:")) else Path(model).name


def hardware_for(model: nn.Module, *example: Tensor) -> Hardware:
    return dataclasses.replace(best_hardware(), layout=fastest_layout(model, *example))


@contextmanager
def memory_explained(hardware: Hardware) -> Iterator[None]:
    with enough_memory(SMALLER_BATCHES):
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise OutOfMemoryError(f"{hardware.device} is out of memory; {SMALLER_BATCHES}") from error


def split_record(split: Split) -> SplitRecord:
    return SplitRecord(source=split.source, images=len(split.samples))


def split_records(splits: Splits) -> dict[str, SplitRecord]:
    return {role: split_record(of) for role, of in splits.by_role().items()}


def recorded_versions(*more: str) -> dict[str, str]:
    return package_versions(*_RECORDED_PACKAGES, *more)
