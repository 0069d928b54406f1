"""From what a user typed to a model."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, fx, nn

from edgekit.bundle.folder import DENSE_ONNX, LARGEST_MODEL_GB, MANIFEST, Bundle, open_bundle
from edgekit.bundle.manifest import InputSpec
from edgekit.bundle.samples import random_input
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.settings import CAPTIONERS, MODEL_SUFFIXES, is_tensorflow_model
from edgekit.core.user_code import import_function
from edgekit.models.builtin import BUILT_IN
from edgekit.models.files import read_pickled_module, read_pt2
from edgekit.models.graphs import take_channel_first
from edgekit.models.layout import to_channel_first
from edgekit.models.onnx.module import OnnxModule
from edgekit.models.onnx_files import read_onnx
from edgekit.models.tensors import is_image, tensors_in
from edgekit.models.torch_masks import make_pruning_permanent
from edgekit.models.weights import load_weights

IMAGENET = InputSpec(size=(224, 224), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
GREY = InputSpec(size=(224, 224), mean=(0.449,), std=(0.226,))
_CHANNELS = (1, 3)
_AUXILIARY_HEADS = {"googlenet": ["aux1", "aux2"], "inception_v3": ["AuxLogits"]}


@dataclass(frozen=True)
class LoadedModel:
    """`example` has inputs that fit, if a model file tells. No file tells the normalisation."""

    module: nn.Module
    spec: InputSpec
    is_trained: bool
    example: tuple[Tensor, ...] = ()
    is_spec_guessed: bool = False

    @property
    def takes_one_image(self) -> bool:
        return not self.example or (
            len(self.example) == 1 and is_image(self.example[0]) and self.example[0].shape[1] in _CHANNELS
        )

    @property
    def image_spec(self) -> InputSpec:
        if not self.takes_one_image:
            shapes = " and ".join(str(tuple(tensor.shape)) for tensor in self.example)
            raise EdgekitError(
                f"this model takes {shapes}, not one grey or colour image; give its inputs as a .npz file"
            )
        return self.spec

    def example_for(self, spec: InputSpec | None) -> tuple[Tensor, ...]:
        if spec is None:
            return self.example
        return (torch.from_numpy(random_input((1, spec.channels, *spec.size), "float32")),)


def load_model(
    source: str,
    weights: Path | None,
    trust_pickle: bool = False,
    size: tuple[int, int] | None = None,
    keep_layout: bool = False,
) -> LoadedModel:
    """`size` is for a file that leaves its images' sides open.

    A file that takes one channel-last image is made to take it channel-first, but for `keep_layout`.
    """
    if weights is not None:
        check_model_file(weights, "weights")
    (prefix, _, name), path = source.rpartition(":"), Path(source).expanduser()
    if source in BUILT_IN:
        loaded = LoadedModel(BUILT_IN[source].build(), BUILT_IN[source].spec, is_trained=False)
    elif source.startswith("timm:"):
        loaded = _from_timm(source.removeprefix("timm:"), pretrained=weights is None)
    elif prefix == "torchvision":
        loaded = _from_torchvision(name, pretrained=weights is None)
    elif prefix.endswith(".py"):
        loaded = _from_file(Path(prefix).expanduser(), name)
    elif (path / MANIFEST).is_file():
        loaded = _from_bundle(open_bundle(path))
    elif path.suffix.lower() in MODEL_SUFFIXES:
        loaded = _from_model_file(path, trust_pickle, size, keep_layout)
    elif is_tensorflow_model(path):
        raise EdgekitError(
            f"{path} cannot be trained in PyTorch; 'edgekit export' makes a TFLite file of it, which can"
        )
    else:
        expected = ["timm:NAME", "torchvision:NAME", "FILE.py:FACTORY", "a model file", *BUILT_IN, *CAPTIONERS]
        raise EdgekitError(f"unknown model {source!r}; expected {', '.join(expected)}")
    if weights is not None:
        load_weights(loaded.module, weights, trust_pickle)
    make_pruning_permanent(loaded.module)
    loaded.module.float().requires_grad_().eval()
    return replace(loaded, is_trained=loaded.is_trained or bool(weights))


def check_model_file(path: Path, kind: str = "model") -> None:
    if not path.exists():
        raise EdgekitError(f"the {kind} file {path} does not exist")
    # A checkpoint holds its optimiser's state too.
    if path.stat().st_size > (limit := LARGEST_MODEL_GB * (4 if kind == "weights" else 1)) << 30:
        raise EdgekitError(f"the {kind} file {path} is larger than {limit} GB")


def _from_model_file(path: Path, trust_pickle: bool, size: tuple[int, int] | None, keep_layout: bool) -> LoadedModel:
    check_model_file(path)
    if path.suffix.lower() == ".onnx":
        module, example = read_onnx(path, size)
    else:
        module, example = (read_pt2 if path.suffix.lower() == ".pt2" else read_pickled_module)(path, trust_pickle)
    if not keep_layout and len(example) == 1 and _is_channel_last(example[0]):
        if isinstance(module, OnnxModule):
            module.takes_channel_first = True
        elif isinstance(module, fx.GraphModule):
            take_channel_first(module)
        example = (to_channel_first(example[0]),)
    return as_loaded(path, module, example, size)


def as_loaded(path: Path, module: nn.Module, example: tuple[Tensor, ...], size: tuple[int, int] | None) -> LoadedModel:
    loaded = LoadedModel(module, _usual_spec(module), not _has_fresh_batch_norm(module), example, is_spec_guessed=True)
    if example and loaded.takes_one_image:
        if size and size != example[0].shape[2:]:
            _check_other_size(path, module, example[0], size)
        spec = GREY if example[0].shape[1] == 1 else IMAGENET
        return replace(loaded, spec=spec.model_copy(update={"size": tuple(example[0].shape[2:])}))
    return loaded


def _is_channel_last(tensor: Tensor) -> bool:
    return is_image(tensor) and tensor.shape[3] in _CHANNELS and tensor.shape[1] not in _CHANNELS


@torch.no_grad()
def _check_other_size(path: Path, module: nn.Module, image: Tensor, size: Sequence[int]) -> None:
    """A flatten that was traced at one size takes the pixels of a larger image for more images."""
    problem = f"{path} takes only images of {image.shape[2]}x{image.shape[3]}"
    with explained(problem):
        usual, other = (tensors_in(module(image.new_zeros(*image.shape[:2], *of))) for of in (image.shape[2:], size))
    if [output.shape[:1] for output in usual] != [output.shape[:1] for output in other]:
        raise EdgekitError(problem)


def _from_bundle(bundle: Bundle) -> LoadedModel:
    """Its dense model, which has lost nothing yet."""
    if bundle.manifest.captioning:
        raise EdgekitError(f"{bundle.folder} holds a captioner, which cannot be loaded as a model")
    spec = bundle.manifest.input or bundle.manifest.image
    return LoadedModel(read_onnx(bundle.file(DENSE_ONNX), spec.size).module, spec, is_trained=True)


def _usual_spec(module: nn.Module) -> InputSpec:
    first_conv = next((layer for layer in module.modules() if isinstance(layer, nn.Conv2d)), None)
    return GREY if first_conv is not None and first_conv.in_channels == 1 else IMAGENET


def _unknown(library: str, name: str, known: Iterable[str]) -> EdgekitError:
    close = difflib.get_close_matches(name, list(known))
    return EdgekitError(f"{library} has no model {name!r}" + (f"; did you mean {' or '.join(close)}?" if close else ""))


def _from_timm(name: str, pretrained: bool) -> LoadedModel:
    import timm  # noqa: PLC0415  (seconds to import)

    if ":" not in name and not timm.is_model(name):
        raise _unknown("timm", name, timm.list_models())
    with explained(f"cannot load timm:{name}" + " (--weights names a file of your own)" * pretrained):
        module = timm.create_model(name, pretrained=pretrained)
    config = timm.data.resolve_model_data_config(module)
    return LoadedModel(module, InputSpec(size=config["input_size"][1:], mean=config["mean"], std=config["std"]), True)


def _from_torchvision(name: str, pretrained: bool) -> LoadedModel:
    from torchvision import models  # noqa: PLC0415  (seconds to import)

    if name not in (classifiers := models.list_models(models)):
        raise _unknown("torchvision", name, classifiers)
    weights = models.get_model_weights(name).DEFAULT
    with explained(f"cannot load torchvision:{name}" + " (--weights names a file of your own)" * pretrained):
        module = models.get_model(name, weights=weights if pretrained else None)
    if name in _AUXILIARY_HEADS:
        # torchvision turns this on only when it downloads the weights itself.
        module.transform_input, module.aux_logits = True, False
        for head in _AUXILIARY_HEADS[name]:
            setattr(module, head, None)
    preset = weights.transforms()
    return LoadedModel(module, InputSpec(size=preset.crop_size * 2, mean=preset.mean, std=preset.std), True)


def _from_file(path: Path, factory_name: str) -> LoadedModel:
    factory = import_function(path, factory_name)
    with explained(f"{path}:{factory_name}() failed"):
        module, twin = factory(), factory()
    if not (isinstance(module, nn.Module) and isinstance(twin, nn.Module)):
        raise EdgekitError(f"{path}:{factory_name}() returned a {type(module).__name__}, not a torch.nn.Module")
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise EdgekitError(f"{path}:{factory_name}() has lazy layers; run it on one image before returning it")
    is_trained = _mostly_equal(module, twin) and not _has_fresh_batch_norm(module)
    return LoadedModel(module, _usual_spec(module), is_trained, is_spec_guessed=True)


def _mostly_equal(module: nn.Module, twin: nn.Module) -> bool:
    """A factory that loads trained weights gives the same ones twice, but perhaps for a new head."""
    pairs = [(a, b) for a, b in zip(module.parameters(), twin.parameters(), strict=False) if a.dim() > 1]
    return 2 * sum(torch.equal(a, b) for a, b in pairs) > len(pairs)


def _has_fresh_batch_norm(module: nn.Module) -> bool:
    """A factory that seeds its random weights also gives the same ones twice."""
    variances = [tensor for name, tensor in module.named_buffers() if name.endswith("running_var")]
    return bool(variances) and all(bool((tensor == 1).all()) for tensor in variances)
