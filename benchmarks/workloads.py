"""The models of the speed benchmarks, pruned by projection alone and exported as bundles."""

import copy
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import timm
import torch
import torchvision
from detector import Detector
from distilbert import DistilBert, random_tokens
from mediapipe_files import mediapipe_file
from torch import Tensor, nn

from edgekit.api.export import export
from edgekit.bundle import folder as files
from edgekit.bundle.folder import MANIFEST, Bundle, open_bundle, publish, staging_folder
from edgekit.bundle.manifest import InputSpec, Manifest
from edgekit.core.errors import EdgekitError
from edgekit.export.files import COMPRESSED_NAMES, Array, export_and_verify, write_model_files, write_sample_and_weights
from edgekit.export.int8 import Quantiser
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern.choice import choose_layers
from edgekit.methods.pattern.library import DEFAULT_PATTERNS, TAPS, most_frequent_shapes, shape_masks
from edgekit.methods.pattern.projection import kernel_budgets, pointwise_budgets, projection_mask
from edgekit.models.builtin import VGG16_STAGES, vgg
from edgekit.models.head import run_layers
from edgekit.models.onnx_files import read_onnx
from edgekit.models.tensors import to_channel_last

CALIBRATION_BATCHES = 4


@dataclass(frozen=True)
class Workload:
    """Every layer but the first is pruned alike, unless the layers and their shares are chosen `as_compress` does.

    `source` builds the model, or names an ONNX file in the user's folder of models, or one of MediaPipe's TFLite files.
    `pointwise` and `linear` are the shares of zeros in 1x1 and linear layers, which go in blocks of `block`.
    """

    title: str
    source: Callable[[], nn.Module] | str
    side: int = 224
    rate: float | None = None
    as_compress: bool = False
    unstructured: float | None = None
    pointwise: float | None = None
    linear: float | None = None
    block: int = 1
    int8: bool = False
    # In place of an image.
    tokens: int | None = None
    # Another workload with the same dense model, whose files spare an export.
    variant_of: str | None = None

    @property
    def is_shipped(self) -> bool:
        """Such a file is measured as it is, and against the stock runtime on that same file."""
        return isinstance(self.source, str) and self.source.endswith(".tflite")

    @property
    def needs_models(self) -> bool:
        return isinstance(self.source, str) and not self.is_shipped


class LRASPP(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, image: Tensor) -> Tensor:
        return self.net(image)["out"]


def vgg16() -> nn.Module:
    return vgg(VGG16_STAGES)


def pretrained(name: str) -> Callable[[], nn.Module]:
    return lambda: timm.create_model(name, pretrained=True)


def odd_vgg() -> nn.Module:
    return vgg([(13, 27), (45, 51), (99, 101), (150, 203)])


RESNET18, RESNET50 = pretrained("resnet18.a1_in1k"), pretrained("resnet50.a1_in1k")
MOBILENET_V2, MOBILENET_V3 = torchvision.models.mobilenet_v2, torchvision.models.mobilenet_v3_large
MOBILE = {
    "mobilenetv2": Workload("MobileNetV2, 1x1 at 80%", MOBILENET_V2, pointwise=0.8),
    "mobilenetv3": Workload("MobileNetV3-Large, 1x1 at 80%", MOBILENET_V3, pointwise=0.8),
    "efficientnet-b0": Workload("EfficientNet-B0, 1x1 at 80%", torchvision.models.efficientnet_b0, pointwise=0.8),
    "lraspp": Workload("LR-ASPP at 320, 1x1 at 80%", LRASPP, side=320, pointwise=0.8),
    "detector": Workload("YOLO-style at 320, patterns 8x and 1x1 at 80%", Detector, side=320, rate=8, pointwise=0.8),
    "pose": Workload("MediaPipe's pose detector, as shipped", "pose_detection.tflite"),
    "rlfn": Workload("RLFN at 128, patterns 8x and 1x1 at 80%", "rlfn_x2.onnx", side=128, rate=8, pointwise=0.8),
}
_PRUNED_HERE = [name for name, workload in MOBILE.items() if not workload.is_shipped]
HEADLINE = MOBILE | {
    "vgg16": Workload("VGG-16, patterns 8x", vgg16, rate=8, int8=True),
    "resnet18": Workload("ResNet-18, patterns 8x", RESNET18, rate=8, int8=True),
    "resnet50": Workload("ResNet-50, patterns 8x and 1x1 at 80%", RESNET50, rate=8, pointwise=0.8),
    "vgg16-unstructured": Workload("VGG-16, unstructured 90%", vgg16, unstructured=0.9),
    "vgg16-cifar": Workload("vgg16-cifar, patterns 8x", vgg16, side=32, rate=8),
}
AS_COMPRESS = {
    f"{name}-as-compress": replace(HEADLINE[name], as_compress=True, int8=False, variant_of=name)
    for name in (*_PRUNED_HERE, "vgg16", "resnet18", "resnet50")
}
_DENSE = {
    f"{name}-dense": replace(
        MOBILE[name], title=MOBILE[name].title.split(",")[0] + ", dense", rate=None, pointwise=None, variant_of=name
    )
    for name in _PRUNED_HERE
}
# Models with little to gain, which the delegate must not slow down.
UNPROMISING = _DENSE | {
    "resnet18-dense": Workload("ResNet-18, dense", RESNET18, int8=True),
    "resnet18-light": Workload("ResNet-18, unstructured 40%", RESNET18, unstructured=0.4, pointwise=0.4, int8=True),
    "mobilenetv2-light": Workload("MobileNetV2, 1x1 at 40%", MOBILENET_V2, pointwise=0.4, int8=True),
    "mobilenetv3-light": Workload("MobileNetV3-Large, 1x1 at 70%", MOBILENET_V3, pointwise=0.7),
    "odd": Workload("odd widths at 75x75, patterns 2.25x", odd_vgg, side=75, rate=2.25, int8=True),
}
# Ten times the pixels.
LARGER_IMAGES = {f"{name}-large": replace(HEADLINE[name], side=708, int8=False) for name in ("resnet18", "mobilenetv2")}
DEIT = pretrained("deit_tiny_patch16_224.fb_in1k")
TRANSFORMERS = {
    "deit": Workload("DeiT-tiny, linear at 80%", DEIT, linear=0.8),
    "distilbert": Workload("DistilBERT at 64 tokens, linear at 80%", DistilBert, linear=0.8, tokens=64),
}
BLOCKS = {
    f"{name}-blocks": replace(base, title=f"{base.title} in blocks of 4", linear=0.8, block=4, int8=True)
    for name, base in (MOBILE | TRANSFORMERS).items()
    if name in ("mobilenetv2", "efficientnet-b0", "mobilenetv3", "detector", "deit")
}
WORKLOADS = HEADLINE | AS_COMPRESS | UNPROMISING | LARGER_IMAGES | BLOCKS | TRANSFORMERS


def bundle_of(name: str, folder: Path, models: Path | None = None) -> Bundle:
    """Made once, and then kept in `folder`. `models` is the folder that has other people's ONNX files."""
    if (folder / name / MANIFEST).exists():
        return open_bundle(folder / name)
    workload = WORKLOADS[name]
    if workload.is_shipped:
        return export(mediapipe_file(str(workload.source), folder), output=folder / name)
    sibling = bundle_of(workload.variant_of, folder, models) if workload.variant_of else None
    torch.manual_seed(0)
    images = None if workload.tokens else _images(workload)
    example = random_tokens(workload.tokens) if images is None else (images[:1],)
    dense = _build(workload, models)
    pruned = copy.deepcopy(dense)
    weights = _prune(pruned, workload, example)
    sample = tuple(to_channel_last(tensor).numpy() for tensor in example)
    calibration = [to_channel_last(image).numpy() for image in images.split(1)] if workload.int8 else []
    spec = None if images is None else InputSpec(size=images.shape[2:], mean=(0, 0, 0), std=(1, 1, 1))
    manifest = Manifest(method="pattern", input=spec, labels=[], compression=measure_compression(pruned, weights))
    with staging_folder(folder / name) as staged:
        if images is not None:
            dense, pruned = _settled(dense, images), _settled(pruned, images)
        if sibling:
            is_pruned = bool(workload.rate or workload.pointwise)
            _write_variant(staged, sibling, pruned if is_pruned else dense, *sample, is_pruned)
        else:
            write_model_files(staged, dense, pruned, sample, Quantiser(calibration) if calibration else None)
        return publish(staged, manifest, folder / name)


def _images(workload: Workload) -> Tensor:
    # A trained model needs pixels in its own range.
    return (torch.rand if workload.needs_models else torch.randn)(CALIBRATION_BATCHES, 3, workload.side, workload.side)


def _write_variant(staged: Path, sibling: Bundle, model: nn.Module, image: Array, is_pruned: bool) -> None:
    sources = {files.DENSE_TFLITE: files.DENSE_TFLITE, files.DENSE_ONNX: files.DENSE_ONNX}
    if not is_pruned:
        sources |= {files.MODEL_TFLITE: files.DENSE_TFLITE, files.MODEL_ONNX: files.DENSE_ONNX}
    outputs = export_and_verify(model, image, staged, COMPRESSED_NAMES) if is_pruned else {}
    for name, source in sources.items():
        shutil.copyfile(sibling.file(source), staged / name)
        outputs[name] = sibling.sample()[source]
    write_sample_and_weights(staged, model, image, outputs)


def _build(workload: Workload, models: Path | None) -> nn.Module:
    if not isinstance(workload.source, str):
        return workload.source()
    if models is None:
        raise EdgekitError(f"give --models, the folder that has {workload.source}")
    return read_onnx(models / workload.source, (workload.side, workload.side)).module


@torch.no_grad()
def _prune(model: nn.Module, workload: Workload, example: tuple[Tensor, ...]) -> dict[str, Tensor]:
    ran = run_layers(model, example)[0]
    layers = [(name, conv) for name, conv in ran.items() if isinstance(conv, nn.Conv2d) and conv.groups == 1]
    square = {name: conv.weight for name, conv in layers[1:] if conv.kernel_size == (3, 3)}
    pointwise = {name: conv.weight for name, conv in layers[1:] if conv.kernel_size == (1, 1)}
    linear = {name: layer.weight for name, layer in ran.items() if isinstance(layer, nn.Linear)}
    shapes = shape_masks(most_frequent_shapes(square.values(), DEFAULT_PATTERNS))
    budgets = {}
    if workload.as_compress:
        choice = choose_layers(model, example, bool(workload.pointwise))
        budgets = kernel_budgets(choice.patterned, workload.rate or 1)
        budgets |= pointwise_budgets(choice.pointwise, workload.pointwise or 0)
    else:
        if workload.rate:
            budgets |= {name: int(weight.numel() / (TAPS * workload.rate)) for name, weight in square.items()}
        if workload.pointwise:
            budgets |= {name: int(weight.numel() * (1 - workload.pointwise)) for name, weight in pointwise.items()}
        if workload.linear:
            budgets |= {name: int(weight.numel() * (1 - workload.linear)) for name, weight in linear.items()}
    for name, kept in budgets.items():
        weight = (square | pointwise | linear)[name]
        weight.mul_(projection_mask(weight, shapes, kept, workload.block))
    for weight in square.values() if workload.unstructured else ():
        weight.mul_(weight.abs() > weight.abs().flatten().kthvalue(int(workload.unstructured * weight.numel())).values)
    return square or pointwise or linear


@torch.no_grad()
def _settled(model: nn.Module, images: Tensor) -> nn.Module:
    """Fits batch norm's statistics. Otherwise the signal fades, and a check of outputs sees only the head's bias."""
    torch.optim.swa_utils.update_bn([images], model)
    return model.eval()
