"""Pruning in blocks of input channels, by each method that a user's own loop can take."""

import pytest
import torch
from torch import nn

from edgekit import EdgekitError
from edgekit.methods import Gradual, Hard
from edgekit.methods.blocks.masks import block_mask
from tests.methods.test_weights import METHODS, EveryLayer, train, zeros
from tests.support.blocks import is_in_blocks


def test_the_largest_blocks_stay_and_a_short_one_goes_by_its_mean():
    weight = torch.tensor([[5.0, 0, 0, 0, 1, 1, 1, 1, 3], [2, 2, 2, 2, 0, 0, 0, 0, 1]])
    assert block_mask(weight, 4, 5).int().tolist() == [[1, 1, 1, 1, 0, 0, 0, 0, 1], [0] * 9]
    assert block_mask(weight, 4, 8).sum() == 5
    assert block_mask(weight, 4, 0).sum() == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("block", [2, 4, 5])
def test_matrices_go_in_blocks_and_other_layers_do_not(method, block):
    torch.manual_seed(0)
    model = EveryLayer()
    model.embedding.weight.data *= 0.2
    optimizer, pruner = torch.optim.Adam(model.parameters(), 0.01), METHODS[method](model, 0.6, 12, block=block)
    train(model, pruner, optimizer, 4)
    assert is_in_blocks(model.gru_cell.weight_ih, block)
    train(model, pruner, optimizer, 8)
    pruner.finish()
    assert zeros(model) == pytest.approx(0.6, abs=0.001)
    # Gates may empty a layer, or leave one whole.
    matrices = [weight for weight in model.parameters() if weight.dim() == 2 and weight.any() and not weight.all()]
    assert len(matrices) > 12
    assert all(is_in_blocks(weight, block) for weight in matrices)
    assert not is_in_blocks(model.conv.weight, block)


def test_only_plain_1x1_convolutions_go_in_blocks():
    torch.manual_seed(0)
    layers = {
        "plain": nn.Conv2d(18, 16, 1),
        "1d": nn.Conv1d(16, 16, 1),
        "grouped": nn.Conv2d(16, 16, 1, groups=2),
        "transposed": nn.ConvTranspose2d(16, 16, 1),
        "table": nn.Embedding(16, 16),
    }
    Gradual(nn.ModuleDict(layers), 0.5, 0, block=4).finish()
    assert [name for name, layer in layers.items() if is_in_blocks(layer.weight, 4)] == ["plain", "1d"]


def test_blocks_stay_whole_where_scores_tie():
    layer = nn.Linear(10, 7)
    nn.init.ones_(layer.weight)
    assert 0.5 <= Hard(layer, 0.5, block=4).finish()["weight"] < 0.5 + 4 / 70
    assert is_in_blocks(layer.weight, 4)


@pytest.mark.parametrize("block", [0, 33, 2.5])
def test_a_wrong_block_is_refused(block):
    with pytest.raises(EdgekitError, match="from 1 to 32"):
        Hard(nn.Linear(8, 8), 0.5, block=block)
