"""Channel pruning, a smaller input, and sharing zeros out by the runtime's estimates."""

import pytest
import torch
from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CompressSettings
from edgekit.methods.channel.groups import find_groups
from edgekit.methods.counting import multiply_adds
from edgekit.methods.saliency import measure_saliencies
from edgekit.methods.stages import Stages
from edgekit.methods.times import LayerTimes
from edgekit.tasks.alternatives import warn_of_alternatives
from edgekit.tasks.strengths import Usual, with_strengths
from edgekit.training import distillation
from edgekit.training.job import Job
from tests.support import networks
from tests.support.trainers import own_trainer


def images(count=16, side=16):
    return torch.randn(count, 3, side, side, generator=torch.Generator().manual_seed(0))


def compressed(folder, model, inputs, **given):
    settings = CompressSettings(**{"epochs": 0} | given)
    return Stages(model, inputs[:1], settings).compress(model, own_trainer(folder, [inputs], settings))


class Joined(nn.Module):
    """Channels that are concatenated, and others whose number is in the code."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.left, self.right, self.both = nn.Conv2d(3, 32, 3), nn.Conv2d(3, 48, 3), nn.Conv2d(80, 32, 1)
        self.shuffled, self.last = nn.Conv2d(32, 32, 1), nn.Conv2d(32, 24, 1)

    def forward(self, x):
        x = self.shuffled(self.both(torch.cat([self.left(x), self.right(x)], 1).relu()).relu())
        return self.last(x.unflatten(1, (2, 16)).transpose(1, 2).flatten(1, 2))


def test_outputs_and_widths_that_the_code_fixes_keep_their_channels():
    assert {group.name for group in find_groups(Joined(), (images(1),))} == {"left", "right", "both"}


def test_channels_that_repeat_others_or_do_nothing_go_without_loss(tmp_path):
    model = Joined().eval()
    with torch.no_grad():
        model.both.weight[:, 32:80:2] = 0
        model.both.weight[16:], model.both.bias[16:] = model.both.weight[:16], model.both.bias[:16]
    narrow, compression = compressed(tmp_path, model, images(), method="channel", channels=0.15)
    assert narrow.right.out_channels < 48
    assert narrow.both.in_channels == narrow.left.out_channels + narrow.right.out_channels
    assert compression.details["multiply_adds_removed"] >= 0.15
    assert (narrow(images()) - model(images())).norm() < 0.02 * model(images()).norm()


def test_the_stages_compose_and_widths_fill_vectors(tmp_path):
    model, inputs = networks.separable().eval(), images(side=32)
    small, compression = compressed(tmp_path, model, inputs, input_scale=0.75, channels=0.4, sparsity=0.7, epochs=4)
    assert compression.details["inner_size"] == [24, 24]
    assert all(after % 8 == 0 and after < before for before, after in compression.details["widths"].values())
    assert small.depthwise.groups == small.gate.out_channels == small.expand.out_channels
    assert compression.sparsity == pytest.approx(0.7, abs=0.01)
    assert multiply_adds(small, inputs[:1]) < 0.6 * 0.75**2 * multiply_adds(model, inputs[:1])
    assert (small(inputs) - model(inputs)).norm() < 0.2 * model(inputs).norm()


def test_features_are_matched_after_a_depthwise_layer_lost_channels(tmp_path, monkeypatch):
    errors = []
    monkeypatch.setattr(distillation, "log_errors", lambda outputs, features: errors.append(features) or outputs)
    narrow = compressed(tmp_path, networks.separable().eval(), images(), method="channel", channels=0.6, epochs=1)[0]
    assert narrow.depthwise.groups < 96
    assert min(errors) > 0


def test_a_stage_with_nothing_left_to_prune_is_left_out(tmp_path, capsys):
    model = nn.Sequential(*(nn.Conv2d(*sides, 1) for sides in ((3, 32), (32, 32), (32, 2))))
    assert not compressed(tmp_path, model, images(), channels=0.7, speed_up=1.5)[1].layers
    assert "a stage is left out" in capsys.readouterr().err


def test_a_parametrised_layer_keeps_its_channels(tmp_path):
    model = Joined().eval()
    nn.utils.parametrizations.weight_norm(model.left)
    narrow = compressed(tmp_path, model, images(), method="channel")[0]
    assert narrow.left.out_channels == 32
    warn_of_alternatives(model, narrow, images(1), CompressSettings(), None)


def test_a_smaller_input_is_smaller_and_fits_the_model_s_patches(tmp_path):
    patches = nn.Sequential(nn.PixelUnshuffle(16), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(768, 2))
    for scale in (0.9, 0.99):
        assert compressed(tmp_path, patches, images(2, 64), input_scale=scale)[1].details["inner_size"] == [48, 48]


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (networks.linear, {"channels": 0.5}, "no layer of this model can lose channels"),
        (networks.stripes, {"input_scale": 0.5}, "outputs keep their shape"),
    ],
)
def test_a_model_that_cannot_take_a_stage_is_refused(model, given, message):
    with pytest.raises(EdgekitError, match=message):
        Stages(model(), images(1), CompressSettings(**given))


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem, self.last = nn.Conv2d(3, 96, 1), nn.Conv2d(96, 2, 1)
        self.loud, self.faint = nn.Conv2d(96, 96, 1), nn.Conv2d(96, 96, 1)

    def forward(self, x):
        x = self.stem(x).relu()
        return self.last(self.loud(x).relu() + self.faint(x).relu() / 30)


def test_a_speed_up_is_taken_from_the_layer_that_matters_least(tmp_path):
    model = Twins().eval()
    layers = compressed(tmp_path, model, images(), speed_up=2)[1].layers
    assert layers["faint"] > layers.get("loud", 0) + 0.2
    reached = LayerTimes(model, images(1), False).speed_up({name: 1 - zeros for name, zeros in layers.items()})
    assert 2 <= reached < 2.6


def test_a_speed_up_that_is_out_of_reach_gets_a_warning(tmp_path, capsys):
    layers = compressed(tmp_path, Twins().eval(), images(), speed_up=100)[1].layers
    assert min(layers.values()) > 0.94
    assert "can make this model only about" in capsys.readouterr().err


def test_a_channel_that_others_stand_in_for_counts_less(tmp_path):
    inputs, model = images(), nn.Sequential(nn.Conv2d(3, 1, 1, bias=False))
    inputs[:, 1] = inputs[:, 0]
    nn.init.ones_(model[0].weight)
    channels = measure_saliencies(model, ["0"], own_trainer(tmp_path, [inputs], CompressSettings()))["0"].channels
    assert channels[0] < channels[2] / 2


def defaults(model, folder, int8=False, **given):
    job = Job("", None, folder, folder / "b", CompressSettings(**given), False, int8=int8)
    return with_strengths(job, model.eval(), images(1, 32), Usual()).settings


def test_the_defaults_suit_the_model(tmp_path):
    assert defaults(Twins(), tmp_path).speed_up > 1.2
    assert defaults(Twins(), tmp_path, int8=True).block == 4
    named = defaults(networks.pretrained(), tmp_path, method="pattern")
    assert (named.rate, named.speed_up) == (8, None)
    wide_kernels = nn.Sequential(nn.Conv2d(3, 32, 5), nn.ReLU(), nn.Conv2d(32, 32, 5), nn.ReLU(), nn.Conv2d(32, 3, 5))
    assert defaults(wide_kernels, tmp_path).method == "channel"


def test_a_plain_alternative_that_is_as_good_gets_a_warning(tmp_path, capsys):
    model, settings = networks.pretrained().eval(), CompressSettings(rate=8)
    warn_of_alternatives(model, model, images(1, 32), settings, None)
    assert "the dense model should be about as fast" in capsys.readouterr().err
    pruned = compressed(tmp_path, model, images(), rate=8)[0]
    for lost, is_warned in ((0, True), (0.01, False)):
        warn_of_alternatives(
            model, pruned, images(1, 32), settings, lambda of, _, lost=lost: 1 - lost * (of is not pruned)
        )
        assert ("as accurate on inputs of" in capsys.readouterr().err) == is_warned
