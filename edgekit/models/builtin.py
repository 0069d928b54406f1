"""The networks that come with edgekit, untrained."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import nn

from edgekit.bundle.manifest import InputSpec

VGG16_STAGES = [(64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512)]
DIGITS_STAGES = [(32, 32), (64, 64, 64)]


@dataclass(frozen=True)
class BuiltIn:
    build: Callable[[], nn.Module]
    spec: InputSpec


def vgg(stages: Sequence[Sequence[int]], channels: int = 3, classes: int = 10) -> nn.Module:
    """Stages of 3x3 convolutions with batch norm, each ending in a 2x2 max-pool, and then a pooled head."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for stage, widths in enumerate(stages, start=1):
        for position, width in enumerate(widths, start=1):
            layers[f"conv{stage}_{position}"] = nn.Conv2d(channels, width, 3, padding=1, bias=False)
            layers[f"bn{stage}_{position}"] = nn.BatchNorm2d(width)
            layers[f"relu{stage}_{position}"] = nn.ReLU(inplace=True)
            channels = width
        layers[f"pool{stage}"] = nn.MaxPool2d(2)
    layers |= {"average": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(channels, classes)}
    return nn.Sequential(layers)


BUILT_IN = {
    "vgg16-cifar": BuiltIn(
        lambda: vgg(VGG16_STAGES), InputSpec(size=(32, 32), mean=(0.491, 0.482, 0.447), std=(0.247, 0.243, 0.262))
    ),
    "digits-cnn": BuiltIn(lambda: vgg(DIGITS_STAGES, channels=1), InputSpec(size=(24, 24), mean=(0.3,), std=(0.35,))),
}
