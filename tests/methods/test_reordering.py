"""Reordering channels: it must keep the function, and make better blocks."""

import copy

import pytest
import timm
import torch
from torch import nn
from torchvision import models

from edgekit.methods import reorder_channels
from edgekit.methods.blocks.axes import permutable_axes
from edgekit.methods.blocks.grouping import Reader, best_order
from edgekit.methods.blocks.masks import block_mask
from tests.support import networks

# Each model, with layers whose input channels can move, and some whose cannot.
MODELS = {
    "mobilenetv3": (
        models.mobilenet_v3_small,
        ["features.4.block.3.0", "features.4.block.2.fc2", "features.6.block.0.0", "classifier.3"],
        ["features.0.0"],
    ),
    "efficientnet": (
        lambda: timm.create_model("test_efficientnet", drop_path_rate=0.2),
        ["blocks.3.0.conv_pwl", "blocks.3.0.se.conv_reduce"],
        [],
    ),
    "bottlenecks": (
        lambda: models.ResNet(models.resnet.Bottleneck, [2, 1, 1, 1], width_per_group=8),
        ["layer1.0.conv3", "layer1.1.conv1", "layer2.0.downsample.0", "fc"],
        ["conv1"],
    ),
    "grouped": (
        lambda: models.ResNet(models.resnet.Bottleneck, [1, 1, 1, 1], groups=2, width_per_group=4),
        ["layer2.0.conv1"],
        ["layer1.0.conv3"],
    ),
    "shuffled": (models.shufflenet_v2_x0_5, ["stage2.1.branch2.5"], ["stage2.1.branch2.0", "conv5.0"]),
    "transformer": (
        lambda: timm.create_model("deit_tiny_patch16_224", img_size=32, depth=2, embed_dim=24),
        ["blocks.0.mlp.fc2", "blocks.1.mlp.fc1", "blocks.1.attn.qkv", "head"],
        ["blocks.0.attn.proj"],
    ),
    "flattened": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 8, 1), nn.GroupNorm(2, 8), nn.Conv2d(8, 6, 1), nn.PReLU(6), nn.Conv2d(6, 4, 1), nn.Flatten(),
            nn.Linear(4096, 8),
        ),
        ["4"],
        ["2", "6"],
    ),
}  # fmt: skip


def kept_share(weight, sparsity=0.75):
    return float(
        weight[block_mask(weight, 4, round((1 - sparsity) * weight.numel()))].square().sum() / weight.square().sum()
    )


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_any_order_of_the_axes_that_are_found_keeps_the_function(name):
    torch.manual_seed(0)
    build, movable, fixed = MODELS[name]
    model, images = build().double(), torch.randn(8, 3, 32, 32).double()
    # Initial biases and scales are all alike, which would hide one that was left behind.
    for tensor in model.parameters():
        tensor.add_(torch.randn_like(tensor), alpha=0.1)
    torch.optim.swa_utils.update_bn([images], model)
    expected, groups = model.eval()(images), permutable_axes(copy.deepcopy(model), [images[:1]])
    places, state = {place for group in groups for place in group}, model.state_dict()
    assert [layer for layer in movable + fixed if (f"{layer}.weight", 1) in places] == movable
    for group in groups:
        order = torch.randperm(state[group[0][0]].shape[group[0][1]])
        for key, axis in group:
            state[key].copy_(state[key].index_select(axis, order))
    torch.testing.assert_close(model(images), expected)


@pytest.mark.parametrize("channels", [32, 30])
def test_channels_that_the_same_filters_need_end_in_one_block(channels):
    torch.manual_seed(0)
    needed = (torch.rand(64, 8) < 0.25).repeat_interleave(4, 1)[:, :channels]
    shuffled = needed[:, torch.randperm(channels)].float()
    sparsity = 1 - float(shuffled.mean())
    order = best_order([Reader(shuffled + 1e-3 * torch.rand_like(shuffled), sparsity)], 4)
    assert sorted(order.tolist()) == list(range(channels))
    assert kept_share(shuffled, sparsity) < 0.7
    assert kept_share(shuffled[:, order], sparsity) > 0.95


@torch.no_grad()
def test_blocks_keep_more_and_the_outputs_stay():
    model, images = networks.separable().eval(), torch.randn(3, 3, 16, 16)
    expected, before = model(images), copy.deepcopy(model)
    assert {"expand.weight", "gate.weight", "project.weight"} <= set(reorder_channels(model, images[:1], 0.75, 4))
    torch.testing.assert_close(model(images), expected)
    for layer in ("expand", "gate", "project"):
        assert kept_share(getattr(model, layer).weight) > kept_share(getattr(before, layer).weight)


class Words(nn.Module):
    """Tied weights, PyTorch's own transformer layer, and a head that runs only in training."""

    def __init__(self):
        super().__init__()
        self.table, self.output, self.extra = nn.Embedding(20, 16), nn.Linear(16, 20), nn.Linear(16, 3)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)
        self.output.weight = self.table.weight

    def forward(self, words):
        features = self.layer(self.table(words))
        return (self.output(features), self.extra(features)) if self.training else self.output(features)


@torch.no_grad()
def test_tied_weights_move_once_and_a_head_for_training_moves_too():
    torch.manual_seed(0)
    model, words = Words(), torch.randint(20, (2, 5))
    expected = model(words)
    assert {"table.weight", "extra.weight", "layer.linear2.weight"} <= set(reorder_channels(model, words[:1], 0.75, 4))
    assert model.training
    torch.testing.assert_close(model(words), expected)


class Unpooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = nn.Conv2d(3, 16, 1), nn.Conv2d(16, 16, 1), nn.Conv2d(16, 16, 1)

    def forward(self, images):
        pooled, places = nn.functional.max_pool2d(self.first(images), 2, return_indices=True)
        return nn.functional.max_unpool2d(self.third(self.second(pooled)), places, 2)


def test_a_pools_indices_hold_its_channels_in_place():
    torch.manual_seed(0)
    assert reorder_channels(Unpooling(), torch.randn(1, 3, 8, 8), 0.75, 4) == ["third.weight"]


class Scaled(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.first, self.second, self.scale = nn.Linear(8, 32), nn.Linear(32, 32), scale

    def forward(self, inputs):
        return self.second(self.scale(self.first(inputs)))


@pytest.mark.parametrize(
    ("scale", "warns"),
    [
        (lambda features: features * torch.arange(32), False),
        (lambda features: features.cumsum(1), False),
        (lambda features: features * features.tolist()[0][0], True),
    ],
    ids=["a constant", "an unknown op", "out of PyTorch's sight"],
)
def test_channels_whose_order_matters_stay(scale, warns, capsys):
    torch.manual_seed(0)
    model = Scaled(scale)
    before = copy.deepcopy(model.state_dict())
    assert reorder_channels(model, torch.randn(1, 8), 0.75, 4) == []
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert ("warning" in capsys.readouterr().err) == warns
