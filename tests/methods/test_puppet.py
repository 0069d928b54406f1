from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import scipy.stats
import torch
from torch.nn.functional import adaptive_avg_pool3d, conv2d

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CompressSettings
from edgekit.tasks.puppet.backbones import backbone_shape
from edgekit.tasks.puppet.complexity import Entropy, choose_thresholds
from edgekit.tasks.puppet.network import Puppet, make_levels, pooled
from edgekit.tasks.puppet.settings import Backbone, PuppetSettings
from edgekit.tasks.puppet.training import LevelTrainer
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.pixels import Pixels
from tests.support.puppets import SPEC, random_puppet


@pytest.mark.parametrize("options", [{"depth": 5}, {"depth": 20}, {"backbone": "resnet"}])
def test_the_generators_size_does_not_depend_on_depth(options):
    generator = Puppet(PuppetSettings(width=512, **options), 10).generator
    assert sum(tensor.numel() for tensor in generator.parameters()) == 268_800


@pytest.mark.parametrize("backbone", get_args(Backbone))
def test_kernels_are_the_state_pooled_in_three_dimensions(backbone):
    state = torch.randn(40, 3, 3, 40)
    for conv in backbone_shape(backbone, 40, 6, 1):
        volume = state.permute(0, 3, 1, 2).reshape(1, 40, 40, 9)
        expected = adaptive_avg_pool3d(volume, (conv.filters, conv.channels, conv.side**2))[0]
        torch.testing.assert_close(pooled(state, conv).flatten(2), expected)


def test_states_follow_eulers_steps_from_a_first_state_of_full_rank():
    model = random_puppet(width=32)
    for level in model.levels:
        first, states = model.first_state(level), list(model.states(level))
        assert first.std().item() == pytest.approx(level.scale, rel=0.05)
        assert torch.linalg.matrix_rank(first.flatten(1)) == 32
        assert len(states) == round(1 / level.step)
        for before, after in zip([first, *states], states, strict=False):
            torch.testing.assert_close(after, before + model.generator(before) * level.step)


def test_stored_layers_come_first_and_a_learned_state_has_its_rank():
    model = random_puppet(width=32, stored_layers=2, rank=6)
    for network, level in enumerate(model.levels):
        first, kernels = model.first_state(level), model.kernels(network)
        assert torch.linalg.matrix_rank(first.flatten(1)) == 6
        assert first.std().item() == pytest.approx(level.scale, rel=0.2)
        assert [kernel.shape[:2] for kernel in kernels] == [(conv.filters, conv.channels) for conv in level.shape]
        assert [kernel.data_ptr() for kernel in kernels[:2]] == [matrix.data_ptr() for matrix in model.stored]
        assert len(list(model.states(level))) == len(level.shape) - 2


@pytest.mark.parametrize(
    ("options", "depths", "first_states"),
    [
        ({}, [4, 5, 6], 3),
        ({"adapt_depth": False}, [5, 5, 5], 3),
        ({"adapt_parameters": False}, [4, 5, 6], 1),
        ({"adapt_parameters": False, "adapt_depth": False}, [5], 1),
        ({"depth": 10, "levels": 4}, [8, 9, 10, 11], 4),
        ({"backbone": "alexnet", "levels": 2}, [5, 5], 2),
        ({"backbone": "vgg", "adapt_parameters": False}, [13], 1),
        ({"backbone": "resnet", "levels": 1}, [20], 1),
    ],
)
def test_each_adaptation_can_be_switched_off(options, depths, first_states):
    levels = make_levels(PuppetSettings(**options))
    assert [len(level.shape) for level in levels] == depths
    assert len({round(level.scale / level.step, 6) for level in levels}) == first_states


@pytest.mark.parametrize("size", [(32, 32), (24, 40)])
def test_complexity_is_the_mean_of_two_entropies(size):
    for spread in (3, 40, 256):
        pixels = np.random.default_rng(spread).integers(spread, size=(3, *size))
        parts = np.bincount(pixels.ravel()), np.abs(np.fft.fft2(pixels.mean(0))).ravel()
        found = Entropy(size)(torch.from_numpy(pixels[None] / 255).float()).item()
        assert found == pytest.approx(np.mean([scipy.stats.entropy(part, base=2) for part in parts]), abs=1e-4)


def test_a_large_image_needs_no_large_table():
    measure = Entropy((500, 130))
    assert max(len(table) for table in measure.buffers()) <= 128
    assert measure(torch.zeros(1, 3, 500, 130)) < 1e-6 < measure(torch.rand(1, 3, 500, 130))


def test_thresholds_share_images_evenly_and_respect_ties():
    assert choose_thresholds(np.arange(9, dtype=np.float32), 3) == [2.5, 5.5]
    assert choose_thresholds(np.array([0, 0, 1, 1, 1, 1, 1, 2, 2], np.float32), 3) == [0.5, 1.5]
    assert choose_thresholds(np.zeros(4, np.float32), 1) == []
    for values in ([0, 0, 1, 1], [0, 1, 2, 3, 4]):
        with pytest.raises(EdgekitError, match="lower --levels"):
            choose_thresholds(np.array(values, np.float32), 3)


@pytest.fixture
def trainer(tmp_path):
    """The levels' images differ in brightness."""
    networks = torch.arange(50) % 3
    images = (torch.randint(80, (50, 16, 16, 3)) + 80 * networks[:, None, None, None]).byte()
    settings, hardware = CompressSettings(epochs=2, batch_size=8), Hardware(torch.device("cpu"), bfloat16=False)
    pixels = Pixels(images, torch.arange(50) % 5, SPEC)
    return LevelTrainer("test", pixels, networks, False, hardware, Checkpoints(tmp_path / "c", {}, False), settings)


def test_a_batch_generates_once(trainer, monkeypatch):
    model, calls = random_puppet(width=16), []
    monkeypatch.setattr(model, "kernels", lambda network: calls.append(network) or Puppet.kernels(model, network))
    trainer.train_model(model)
    # Two batches of each level in each epoch, and once more for batch norm.
    assert sorted(calls) == [0] * 5 + [1] * 5 + [2] * 5


def test_a_narrow_resnet_trains(trainer):
    model = random_puppet(backbone="resnet", width=16)
    before = model.generator.pointwise.weight.clone()
    trainer.train_model(model)
    assert 0 < (model.generator.pointwise.weight - before).abs().max() < torch.inf


def test_dropout_is_for_training_and_not_for_batch_norms_statistics(trainer, monkeypatch):
    shares = []
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda features, share: shares.append(share) or features)
    replace(trainer, dropout=0.25).train_model(random_puppet(width=16))
    # Three pools, in each of the six batches of two epochs.
    assert shares == [0.25] * 3 * 6 * 2


def test_each_level_has_the_batch_norm_of_its_own_images(trainer):
    trainer.train_model(model := random_puppet(width=16))
    for network in range(3):
        images = trainer.train.at(torch.where(trainer.networks == network)[0])[0]
        results, norm = conv2d(images, model.kernels(network)[0], padding=1), model.norms_of(network)[0]
        torch.testing.assert_close(norm.running_mean, results.mean((0, 2, 3)), rtol=0.01, atol=1e-3)
        torch.testing.assert_close(norm.running_var, results.var((0, 2, 3)), rtol=0.05, atol=0)
