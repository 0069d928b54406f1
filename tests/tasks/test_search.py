"""The search, on a device where each multiply-add by a weight that is not zero takes the same time."""

import math

import pytest
import torch

from edgekit.core.settings import CompressSettings, Goal
from edgekit.methods.counting import output_shapes
from edgekit.tasks.scores import Drop, drop_in
from edgekit.tasks.search import Search, usable_methods
from edgekit.training.trials import Timing
from tests.support import networks
from tests.support.blocks import is_in_blocks
from tests.support.trainers import own_trainer

INPUTS = torch.randn(8, 3, 64, 64, generator=torch.Generator().manual_seed(0))
DENSE = networks.separable().eval()


def work(model):
    layers = output_shapes(model, INPUTS[:1])
    return sum(shape.numel() * int(layer.weight.count_nonzero()) / len(layer.weight) for layer, shape in layers)


def measured(losses):
    """The dense model takes 10 ms. `losses` has the points that each method costs at twice the speed."""

    def measure(model, is_brief):
        is_used = {
            "input_scale": model._forward_pre_hooks,
            "channels": sum(map(torch.numel, model.parameters())) < sum(map(torch.numel, DENSE.parameters())),
            "speed_up": any((tensor == 0).any() for tensor in model.parameters()),
        }
        ms, points = 10 * work(model) / work(DENSE), max((losses[of] for of in losses if is_used[of]), default=0)
        lost = points * math.log2(10 / ms) ** 2 * (2 if is_brief else 1)
        return Timing("abacus", ms, 10, 10 / ms, (1, 1)), Drop("top1", lost)

    return measure


def search(folder, measure, goal, resume=False, **given):
    settings = CompressSettings(epochs=1, **given)
    trainer = own_trainer(folder, [INPUTS], settings, resume)
    return Search(DENSE, DENSE, usable_methods(DENSE, INPUTS[:1], settings), trainer, measure, Goal(**goal)).run()


@pytest.mark.parametrize("winner", ["input_scale", "channels"])
def test_max_drop_takes_the_method_that_loses_least_in_two_trainings(tmp_path, winner):
    losses = {"input_scale": 20, "channels": 20, "speed_up": 20} | {winner: 1}
    best, outcome = search(tmp_path, measured(losses), {"max_drop": 1})
    assert [name for name in losses if getattr(best.settings, name)] == [winner]
    assert (outcome.is_met, outcome.drop <= 1, outcome.median_ms < 7) == (True, True, True)
    assert len(outcome.tried) <= 1 + len(losses) + 2


def test_target_ms_is_met_in_blocks_and_resumes_without_measuring(tmp_path):
    given = {"method": "pattern", "block": 4}
    best, outcome = search(tmp_path, measured({"speed_up": 1}), {"target_ms": 3}, **given)
    assert (outcome.is_met, 2 < outcome.median_ms <= 3) == (True, True)
    assert is_in_blocks(best.model.project.weight, 4)
    resumed, again = search(tmp_path, None, {"target_ms": 3}, resume=True, **given)
    assert again == outcome
    torch.testing.assert_close(resumed.model.state_dict(), best.model.state_dict(), atol=0, rtol=0)


def test_a_latency_that_costs_too_much_accuracy_is_not_met(tmp_path):
    outcome = search(tmp_path, measured({"channels": 9}), {"target_ms": 6, "max_drop": 1}, method="channel")[1]
    assert (outcome.is_met, outcome.drop > 1, outcome.median_ms <= 6) == (False, True, True)


def test_an_unreachable_latency_gives_a_trained_model(tmp_path):
    def measure(model, is_brief):
        # The untrained candidates are a little faster.
        return Timing("abacus", 10 if model is DENSE else 4 - is_brief / 100, 10, 1, (1, 1)), Drop("top1", 9 * is_brief)

    assert search(tmp_path, measure, {"target_ms": 2}, method="channel")[1].drop == 0


def test_the_dense_model_wins_where_any_pruning_loses_too_much(tmp_path, capsys):
    best, outcome = search(tmp_path, measured({"channels": 900}), {"max_drop": 0.5}, method="channel")
    assert (best.model, outcome.is_met) == (DENSE, True)
    assert "the dense model is the best choice" in capsys.readouterr().err


def test_the_drop_is_in_the_most_telling_metric():
    assert drop_in({"dense": {"map": 0.2}, "compressed": {"snr_db": 9, "map": 0.17}}) == ("map", 3)
    assert drop_in({"dense": {"psnr": 33.5}, "compressed": {"psnr": 33.25}}) == ("psnr", 0.25)
    assert drop_in({"dense": {}, "compressed": {"snr_db": 40}}) == ("snr_db", 1)
