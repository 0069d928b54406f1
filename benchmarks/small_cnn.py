"""A small plain CNN, trained exactly as a mixture is, to put beside a mixture's points."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import edgekit
from edgekit.bundle.manifest import InputSpec
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import read_splits
from edgekit.deployment.report.plot import Mark
from edgekit.tasks.mixture.network import Convolution
from edgekit.tasks.mixture.training import MixtureTrainer
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import best_hardware
from edgekit.training.pixels import decode

CLASSES = 10
LAYERS = [(3, 24, 1), (24, 48, 2), (48, 48, 1), (48, 96, 2), (96, 96, 1)]


def plain_convolution(channels: int, filters: int, stride: int) -> nn.Module:
    return nn.Conv2d(channels, filters, 3, stride, 1, bias=False)


def small_cnn(convolution: Callable[[int, int, int], nn.Module] = plain_convolution) -> nn.Module:
    layers = [part for shape in LAYERS for part in (convolution(*shape), nn.BatchNorm2d(shape[1]), nn.ReLU())]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(LAYERS[-1][1], CLASSES))


def train(data: Path, spec: InputSpec, settings: CompressSettings, folder: Path) -> dict[str, Tensor]:
    """Returns the weights for plain convolutions."""
    torch.manual_seed(settings.seed)
    model, hardware = small_cnn(Convolution), best_hardware()
    hardware.place_model(model)
    checkpoints = Checkpoints(folder / "cnn-training", settings.model_dump(), resume=True)
    pixels = decode(read_splits(data).train.samples, None, spec, folder)
    layers = {name: layer for name, layer in model.named_children() if isinstance(layer, Convolution)}
    MixtureTrainer(pixels, pixels, CLASSES, hardware, checkpoints, settings).train_weights(
        model,
        [layer.matrix for layer in layers.values()],
        lambda images, truths: cross_entropy(model(images).float(), truths),
    )
    others = {name: tensor for name, tensor in model.state_dict().items() if not name.endswith("matrix")}
    return others | {f"{name}.weight": layer.kernels().detach() for name, layer in layers.items()}


def measure_small_cnn(data: Path, spec: InputSpec, settings: CompressSettings, folder: Path) -> Mark:
    """As the dense model of a bundle."""
    torch.save(train(data, spec, settings, folder), weights := folder / "cnn.pt")
    as_it_is = {"input_size": spec.size[0], "mean": spec.mean, "std": spec.std, "dense_epochs": 0, "epochs": 0}
    bundle = edgekit.compress(f"{__file__}:small_cnn", weights=weights, data=data, output=folder / "cnn", **as_it_is)
    engines = edgekit.deploy(bundle.folder, device="host", output=folder / "cnn-report").engines
    median_ms = next(engine.median_ms for engine in engines if engine.name == "litert-dense")
    return Mark(median_ms, bundle.manifest.metrics["dense"]["top1"])
