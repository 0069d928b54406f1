"""Defaults and limits. The command line reads them here without loading torch or LiteRT."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, ValidationError

from edgekit.bundle.manifest import AnyRecord, Record
from edgekit.errors import EdgekitError

DEFAULT_DEMO_FOLDER = "edgekit-demo"
DEFAULT_REPORT_FOLDER = "edgekit-report"
DEFAULT_MASK_FOLDER = "edgekit-masks"
DEFAULT_TUNING_FILE = "edgekit-tuning.txt"
LARGEST_TUNING_FILE = 1 << 20
DEFAULT_TRIALS, MOST_TRIALS = 15, 255
DEFAULT_PROFILE = "standard"
TRANSPORTS = ("auto", "server", "direct")
BACKENDS = ("cpu", "gpu")
FEWEST_ROUNDS = 5
MOST_THREADS = 256
ISAS = ("auto", "avx512", "avx2", "neon", "armv8", "reference")

METHOD_NAMES = ("pattern", "gates", "gradual", "hard", "mixture", "puppet")
MIXTURE, PUPPET = "cnmm", "puppet-cnn"
CAPTIONERS = ("captioner-lstm", "captioner-gru")
BUILT_IN_CLASSIFIERS = ("vgg16-cifar", "digits-cnn")
MODEL_SUFFIXES = (".pt2", ".onnx", ".pt", ".pth", ".ckpt", ".safetensors")
Criterion = Literal["class-blind", "class-uniform", "class-distribution"]
Library = Literal["frequent", "paper", "random"]
# Four taps of nine, with every kernel kept.
LEAST_RATE = 2.25
DEFAULT_RATE = 8.0
CENTRED_SHAPE_COUNT = 56
LARGEST_INPUT_SIDE = 2048
Side = Annotated[int, Field(ge=1, le=LARGEST_INPUT_SIDE)]
CLASSIFIER_EPOCHS, CAPTIONER_EPOCHS = 4, 8
DEFAULT_ENCODER = "timm:resnet18.a1_in1k"
WIDEST_BEAM, LARGEST_HIDDEN_SIZE = 8, 4096
Rule = Literal["marginal", "marginal-per-flop", "greedy", "random"]
MOST_STAGES, MOST_SCALES, NARROWEST_MIXTURE, WIDEST_MIXTURE = 8, 4, 8, 512
MOST_POINTS, MOST_MASK_CLASSES = 14, 256
MIXTURE_DEFAULTS = {
    "labels": {"width": 64, "epochs": 20, "batch_size": 128},
    "masks": {"width": 32, "epochs": 100, "batch_size": 8},
}
Backbone = Literal["plain", "alexnet", "vgg", "resnet"]
# Rounding grows with every Euler step, and far beyond these layers runtimes no longer agree.
MOST_LEVELS, FEWEST_LAYERS, MOST_LAYERS = 9, 4, 20
PUPPET_DEFAULTS = {"epochs": 30, "batch_size": 64}


class CompressSettings(Record):
    """All that shapes a result, but for the model and the data. None leaves the choice to edgekit."""

    method: str = "pattern"
    rate: float | None = Field(default=None, ge=LEAST_RATE, allow_inf_nan=False)
    sparsity: float | None = Field(default=None, gt=0, lt=1)
    criterion: Criterion | None = None
    library: Library = "frequent"
    patterns: int | None = Field(default=None, ge=1, le=CENTRED_SHAPE_COUNT)
    epochs: int = Field(default=CLASSIFIER_EPOCHS, ge=0)
    dense_epochs: int | None = Field(default=None, ge=0)
    from_scratch: bool = False
    input_size: Side | tuple[Side, Side] | None = None
    mean: tuple[FiniteFloat, ...] | None = None
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...] | None = None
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


class CaptionerSettings(Record):
    encoder: str = DEFAULT_ENCODER
    hidden_size: int = Field(default=512, ge=2, le=LARGEST_HIDDEN_SIZE)
    beam: int = Field(default=3, ge=1, le=WIDEST_BEAM)
    fine_tune_epochs: int = Field(default=1, ge=0)


class MixtureSettings(Record):
    depth: int = Field(default=4, ge=1, le=MOST_STAGES)
    scales: int = Field(default=3, ge=1, le=MOST_SCALES)
    width: int | None = Field(default=None, ge=NARROWEST_MIXTURE, le=WIDEST_MIXTURE)
    rule: Rule = "marginal-per-flop"
    sampling: bool = True
    ignore_label: int = 255
    classes: int | None = Field(default=None, ge=2, le=MOST_MASK_CLASSES)


class PuppetSettings(Record):
    """`depth` is the plain backbone's, at the middle level."""

    backbone: Backbone = "plain"
    width: int = Field(default=256, ge=NARROWEST_MIXTURE, le=WIDEST_MIXTURE)
    depth: int | None = Field(default=None, le=MOST_LAYERS)
    levels: int = Field(default=3, ge=1, le=MOST_LEVELS)
    adapt_parameters: bool = True
    adapt_depth: bool = True
    augment: bool = True


_FOR_PRUNING = {"weights", "rate", "sparsity", "criterion", "patterns", "dense_epochs", "from_scratch", "int8"}
# The methods that train a model of their own: its name, what to call it, and its options.
_OWN_MODELS = {
    "mixture": (MIXTURE, "a mixture", set(MixtureSettings.model_fields)),
    "puppet": (PUPPET, "a Puppet-CNN", {*PuppetSettings.model_fields, "complexity"}),
}


def validated(kind: type[AnyRecord], given: dict[str, Any]) -> AnyRecord:
    try:
        return kind(**{name: value for name, value in given.items() if name in kind.model_fields})
    except ValidationError as error:
        first = error.errors()[0]
        raise EdgekitError(f"{first['loc'][0]} is {first['input']!r}: {first['msg'].lower()}") from error


def names_a_model(source: str) -> bool:
    """As against a bundle or a TFLite file."""
    is_named = source.startswith(("timm:", "torchvision:")) or ".py:" in source or source in BUILT_IN_CLASSIFIERS
    return is_named or source.lower().endswith(MODEL_SUFFIXES)


def find_conflict(arguments: Mapping[str, Any]) -> str | None:
    """Which of compress's arguments do not go together, if any."""
    given = {name for name, value in arguments.items() if value is not None}
    given -= {flag for flag in ("int8", "from_scratch") if not arguments[flag]}
    method, is_captioner = arguments["method"], arguments["model"] in CAPTIONERS
    for name, (model, _, _) in sorted(_OWN_MODELS.items(), key=lambda item: item[0] != method):
        if (method == name) != (arguments["model"] == model):
            return f"--method {name} and the model {model} go only with each other"
    if goals := given & set(Goal.model_fields):
        if method != "pattern" or is_captioner:
            return f"{_flag(goals)} is for classifiers with --method pattern"
        if fixed := given & {"rate", "sparsity"}:
            return f"{_flag(goals)} chooses how much to prune, so leave out {_flag(fixed)}"
    elif misplaced := given & {"device", "profile"}:
        return f"{_flag(misplaced)} is for --target-ms and --max-drop"
    _, title, own = _OWN_MODELS.get(method, ("", "", set[str]()))
    for name, (_, _, options) in _OWN_MODELS.items():
        if misplaced := given & options - own:
            return f"{_flag(misplaced)} is for --method {name}"
    if own and (misplaced := given & (_FOR_PRUNING | set(CaptionerSettings.model_fields))):
        return f"{_flag(misplaced)} does not apply to {title}"
    if method == "puppet":
        return _puppet_conflict({name: arguments[name] for name in given & own})
    if method == "mixture":
        return f"a mixture's --depth is at most {MOST_STAGES}" if (arguments.get("depth") or 0) > MOST_STAGES else None
    if arguments["library"] == "paper" and arguments.get("patterns") not in (None, 4):
        return "--library paper has four shapes, so --patterns cannot change their number"
    if method != "pattern" and "sparsity" not in given:
        return f"--method {method} needs --sparsity, the share of weights to remove, such as 0.9"
    if method != "hard" and "criterion" in given:
        return "--criterion is for --method hard"
    if method != "pattern" and "rate" in given and not is_captioner:
        return f"--rate is for patterns; --method {method} goes by --sparsity"
    if method != "pattern" and "patterns" in given and "rate" not in given:
        return "--patterns is for --method pattern, or for a captioner's encoder with --rate"
    misplaced = given & ({"int8", "from_scratch"} if is_captioner else set(CaptionerSettings.model_fields))
    if misplaced:
        return f"{_flag(misplaced)} is for {'classifiers' if is_captioner else 'captioners'}"
    return None


def _puppet_conflict(given: Mapping[str, Any]) -> str | None:
    options = PuppetSettings.model_construct(**given)
    if options.width % 8:
        return "a Puppet-CNN's --width must be a multiple of 8"
    if options.backbone != "plain" and ("depth" in given or given.get("adapt_depth")):
        return f"--backbone {options.backbone} has a fixed depth"
    if options.depth is not None and options.depth < (least := FEWEST_LAYERS + options.levels // 2):
        return f"--depth is the middle level's, so with --levels {options.levels} it must be at least {least}"
    return None


def _flag(names: set[str]) -> str:
    return f"--{min(names).replace('_', '-')}"
