"""Defaults and limits. The command line reads them here without loading torch or LiteRT."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, ValidationError

from edgekit.core.errors import EdgekitError
from edgekit.core.records import AnyRecord, Record

DEFAULT_DEMO_FOLDER = "edgekit-demo"
DEFAULT_DIAGNOSIS = "edgekit-doctor.json"
DEFAULT_REPORT_FOLDER = "edgekit-report"
DEFAULT_MASK_FOLDER, DEFAULT_PICTURE_FOLDER = "edgekit-masks", "edgekit-pictures"
DEFAULT_TUNING_FILE = "edgekit-tuning.txt"
LARGEST_TUNING_FILE = 1 << 20
DEFAULT_TRIALS, MOST_TRIALS = 15, 255
DEFAULT_PROFILE = "standard"
TRANSPORTS = ("auto", "server", "direct")
BACKENDS = ("cpu", "gpu")
FEWEST_ROUNDS = 5
MOST_THREADS = 256
ISAS = ("auto", "avx512", "avx2", "neon", "armv8", "reference")

METHOD_NAMES = ("pattern", "channel", "gates", "gradual", "hard", "mixture", "puppet")
CAPTIONERS = ("captioner-lstm", "captioner-gru")
BUILT_IN_CLASSIFIERS = ("vgg16-cifar", "digits-cnn")
MODEL_SUFFIXES = (".pt2", ".onnx", ".pt", ".pth", ".ckpt", ".safetensors")
Criterion = Literal["class-blind", "class-uniform", "class-distribution"]
Resize = Literal["crop", "stretch", "letterbox"]
Library = Literal["frequent", "paper", "random"]
# Four taps of nine, with every kernel kept.
LEAST_RATE = 2.25
DEFAULT_RATE, DEFAULT_CHANNELS = 8.0, 0.35
LEAST_INPUT_SCALE = 0.25
STRENGTHS = ("rate", "sparsity", "speed_up", "channels", "input_scale")
# Four int8 weights are one dot-product instruction.
INT8_BLOCK, LARGEST_BLOCK = 4, 32
CENTRED_SHAPE_COUNT = 56
LARGEST_INPUT_SIDE = 2048
Side = Annotated[int, Field(ge=1, le=LARGEST_INPUT_SIDE)]
CLASSIFIER_EPOCHS = 4
MOST_MASK_CLASSES, DEFAULT_IGNORE_LABEL = 256, 255
# In channels, of the networks that edgekit builds itself.
NARROWEST_NETWORK, WIDEST_NETWORK = 8, 512


class CompressSettings(Record):
    """All that shapes a result, but for the model and the data. None leaves the choice to edgekit."""

    method: str = "pattern"
    rate: float | None = Field(default=None, ge=LEAST_RATE, allow_inf_nan=False)
    sparsity: float | None = Field(default=None, gt=0, lt=1)
    speed_up: float | None = Field(default=None, gt=1, allow_inf_nan=False)
    channels: float | None = Field(default=None, gt=0, lt=1)
    input_scale: float | None = Field(default=None, ge=LEAST_INPUT_SCALE, lt=1)
    # Whether times are estimated in int8. It is left out of a run's description, so that --int8 can join a resumed one.
    for_int8: bool = Field(default=False, exclude=True)
    block: int | None = Field(default=None, ge=1, le=LARGEST_BLOCK)
    criterion: Criterion | None = None
    library: Library = "frequent"
    patterns: int | None = Field(default=None, ge=1, le=CENTRED_SHAPE_COUNT)
    epochs: int = Field(default=CLASSIFIER_EPOCHS, ge=0)
    dense_epochs: int | None = Field(default=None, ge=0)
    from_scratch: bool = False
    input_size: Side | tuple[Side, Side] | None = None
    mean: tuple[FiniteFloat, ...] | None = None
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...] | None = None
    bgr: bool | None = None
    resize: Resize | None = None
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    flip: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.input_size, self.input_size) if isinstance(self.input_size, int) else self.input_size


class Goal(Record):
    max_drop: float | None = Field(default=None, ge=0, le=100)
    target_ms: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @property
    def is_set(self) -> bool:
        return self.max_drop is not None or self.target_ms is not None


def validated(kind: type[AnyRecord], given: Mapping[str, Any]) -> AnyRecord:
    try:
        return kind(**{name: value for name, value in given.items() if name in kind.model_fields})
    except ValidationError as error:
        first = error.errors()[0]
        raise EdgekitError(f"{first['loc'][0]} is {first['input']!r}: {first['msg'].lower()}") from error


def given_arguments(**arguments: object) -> dict[str, Any]:
    for name, value in arguments.items():
        if isinstance(value, str) and not value.strip():
            raise EdgekitError(f"{name} is empty; give it a value")
    return {name: value for name, value in arguments.items() if value is not None}


def given_path(path: str | Path, name: str) -> Path:
    """An empty text would be the working folder. No shell has expanded a `~` from a recipe or from Python."""
    if not str(path).strip():
        raise EdgekitError(f"{name} is empty; give a path, or . for the working folder")
    return Path(os.path.expanduser(path))


def optional_path(path: str | Path | None, name: str) -> Path | None:
    return None if path is None else given_path(path, name)


def names_a_model(source: str) -> bool:
    """As against a bundle or a TFLite file."""
    is_named = source.startswith(("timm:", "torchvision:")) or ".py:" in source or source in BUILT_IN_CLASSIFIERS
    return is_named or source.lower().endswith(MODEL_SUFFIXES)


def is_tensorflow_model(path: Path) -> bool:
    return path.suffix.lower() in (".keras", ".h5", ".hdf5") or (path / "saved_model.pb").is_file()


def first_flag(arguments: Iterable[str]) -> str:
    return f"--{min(arguments).replace('_', '-')}"
