"""Defaults and limits. The command line reads them here without loading torch or LiteRT."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from edgekit.bundle.manifest import Record

DEFAULT_DEMO_FOLDER = "edgekit-demo"
DEFAULT_REPORT_FOLDER = "edgekit-report"
DEFAULT_TUNING_FILE = "edgekit-tuning.txt"
LARGEST_TUNING_FILE = 1 << 20
DEFAULT_TRIALS, MOST_TRIALS = 15, 255
DEFAULT_PROFILE = "standard"
TRANSPORTS = ("auto", "server", "direct")
FEWEST_ROUNDS = 5
MOST_THREADS = 256
ISAS = ("auto", "avx512", "avx2", "neon", "armv8", "reference")

METHOD_NAMES = ("pattern",)
Library = Literal["frequent", "paper", "random"]
# Four taps of nine, with every kernel kept.
LEAST_RATE = 2.25
CENTRED_SHAPE_COUNT = 56
LARGEST_INPUT_SIDE = 2048


class CompressSettings(Record):
    """All that shapes a result, but for the model and the data. None leaves the choice to edgekit."""

    method: str = "pattern"
    rate: float = Field(default=8.0, ge=LEAST_RATE, allow_inf_nan=False)
    sparsity: float | None = Field(default=None, gt=0, lt=1)
    library: Library = "frequent"
    patterns: int | None = Field(default=None, ge=1, le=CENTRED_SHAPE_COUNT)
    epochs: int = Field(default=4, ge=0)
    dense_epochs: int | None = Field(default=None, ge=0)
    from_scratch: bool = False
    input_size: int | None = Field(default=None, ge=1, le=LARGEST_INPUT_SIDE)
    mean: tuple[FiniteFloat, ...] | None = None
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...] | None = None
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    flip: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
