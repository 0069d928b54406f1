import argparse
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch.nn.utils import prune

from edgekit.core.errors import EdgekitError
from edgekit.models.loading import load_model
from tests.support import networks


def test_vgg16_cifar_is_thirteen_untrained_convolutions():
    loaded = load_model("vgg16-cifar", None)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in loaded.module.modules()) == 13
    assert loaded.module(torch.zeros(1, 3, *loaded.spec.size)).shape == (1, 10)
    assert not loaded.is_trained


@pytest.mark.parametrize(("factory", "is_trained"), [("Residual", False), ("seeded", False), ("pretrained", True)])
def test_a_factory_that_loads_weights_is_told_from_one_that_does_not(factory, is_trained):
    assert load_model(f"{networks.__file__}:{factory}", None).is_trained == is_trained


@pytest.mark.parametrize(
    ("source", "make", "file"),
    [
        ("timm:resnet10t", lambda: timm.create_model("resnet10t", num_classes=5), "weights.safetensors"),
        ("torchvision:squeezenet1_1", lambda: torchvision.models.squeezenet1_1(num_classes=5), "weights.pt"),
        (
            "torchvision:googlenet",
            lambda: torchvision.models.googlenet(num_classes=5, transform_input=True, init_weights=False),
            "weights.pt",
        ),
        (f"{networks.__file__}:Residual", lambda: networks.Residual(classes=5), "weights.pth"),
    ],
)
def test_fine_tuned_weights_load_with_their_own_head(tmp_path, source, make, file):
    original, images = make().eval(), torch.randn(1, 3, 64, 64)
    (save_file if file.endswith("safetensors") else torch.save)(original.state_dict(), tmp_path / file)
    loaded = load_model(source, tmp_path / file)
    torch.testing.assert_close(loaded.module(images), original(images))
    assert loaded.is_trained


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("resnet18", "expected timm:NAME"),
        ("timm:resnet-18", "did you mean resnet18"),
        ("timm:resnet18.no_such_tag", "no_such_tag"),
        ("torchvision:resnet81", "torchvision has no model"),
        ("missing.py:make", "missing.py does not exist"),
        (f"{networks.__file__}:nothing", "no function or class 'nothing'"),
        (f"{networks.__file__}:Block", r"Block\(\) failed: .*required"),
    ],
)
def test_a_wrong_model_is_explained(source, message):
    with pytest.raises(EdgekitError, match=message):
        load_model(source, None)


@pytest.mark.parametrize(
    ("saved", "message"),
    [(torch.nn.Linear(2, 2), "add --trust-pickle"), (networks.Residual(width=8).state_dict(), "of another shape")],
)
def test_wrong_weights_are_explained(tmp_path, saved, message):
    torch.save(saved, tmp_path / "weights.pt")
    with pytest.raises(EdgekitError, match=message):
        load_model(f"{networks.__file__}:Residual", tmp_path / "weights.pt")


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: under("module.", state),
        lambda state: under("module._orig_mod.", state),
        lambda state: {"state_dict": under("net.", state) | {"loss.weight": torch.ones(3)}, "epoch": 3},
        lambda state: {"model": state, "model_ema": under("", state), "args": argparse.Namespace(data=Path("a"))},
        lambda state: {"student": state, "best": np.float64(0.9), "optimizer": {"state": {}, "param_groups": []}},
    ],
)
@pytest.mark.parametrize("is_masked", [False, True])
def test_checkpoints_load_as_training_scripts_save_them(tmp_path, wrap, is_masked):
    original, images = networks.Residual().eval(), torch.randn(1, 3, 16, 16)
    if is_masked:
        prune.l1_unstructured(original.blocks[0].conv1, "weight", 0.8)
    torch.save(wrap(original.state_dict()), tmp_path / "last.ckpt")
    torch.testing.assert_close(
        load_model(f"{networks.__file__}:Residual", tmp_path / "last.ckpt").module(images), original(images)
    )


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda state: {"student": state, "teacher": state}, r"several state dicts \(student, teacher\)"),
        (lambda state: under("student.", state) | under("teacher.", state), "under student. and teacher."),
        (lambda state: [state], "no state dict"),
    ],
)
def test_a_checkpoint_that_leaves_doubt_is_refused(tmp_path, wrap, message):
    torch.save(wrap(networks.Residual().state_dict()), tmp_path / "last.pt")
    with pytest.raises(EdgekitError, match=message):
        load_model(f"{networks.__file__}:Residual", tmp_path / "last.pt")
