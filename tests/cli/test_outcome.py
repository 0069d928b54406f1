import dataclasses
import json

import pytest
import torch

from edgekit.bundle.folder import open_bundle
from edgekit.core.settings import Goal
from edgekit.methods.pattern.method import PatternPruning
from edgekit.methods.pattern.sharing import Sharing
from edgekit.tasks.classification.search import STRONGEST, Search
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.images import Trainer, Validation
from edgekit.training.trials import Timing
from tests.support import networks
from tests.training.test_training import make_trainer


def weights_of(model):
    return {name: int(of.weight.count_nonzero()) for name, of in model.named_modules() if "conv" in name}


class Counting:
    """A device on which each weight takes a microsecond."""

    def time(self, model):
        layers = {name: count / 1000 for name, count in weights_of(model).items()}
        return Timing("abacus", sum(layers.values()), 50.0, 1.0, (1.0, 1.0), layers)


@pytest.fixture
def search(tmp_path, monkeypatch):
    """The model loses two points below 4,000 weights."""

    def validate(trainer, model, title):
        return Validation(0.9 if sum(weights_of(model).values()) > 4000 else 0.88, 0)

    monkeypatch.setattr(Trainer, "validate", validate)
    dense, trainer = networks.pretrained().eval(), make_trainer(tmp_path, epochs=0)
    pruning = PatternPruning(dense, torch.zeros(1, 3, 16, 16), trainer.settings, all_kinds=True)

    def run(device=None, resume=False, **goal):
        own = dataclasses.replace(trainer, checkpoints=Checkpoints(tmp_path / "saved", goal, resume))
        return Search(dense, dense, pruning, own, device or Counting(), Goal(**goal)).run()

    return run


def test_max_drop_finds_the_last_strength_that_stays_within_it(search):
    model, _, outcome = search(max_drop=1)
    assert outcome.is_met
    assert 4000 < sum(weights_of(model).values()) < 4000 / 0.75
    assert {trial["drop"] for trial in outcome.tried} == {0, 2}
    assert search(max_drop=2)[2].tried[-1]["strength"] == STRONGEST


def test_target_ms_trains_once_at_the_mildest_strength_that_meets_it_and_resumes_without_measuring(search):
    model, _, outcome = search(target_ms=6)
    assert outcome.is_met
    assert 5.4 < outcome.median_ms <= 6
    assert len(outcome.tried) == 1
    resumed, _, again = search(device=object(), resume=True, target_ms=6)
    assert again == outcome
    torch.testing.assert_close(resumed.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_a_latency_that_costs_too_much_accuracy_is_not_met(search):
    outcome = search(target_ms=3, max_drop=1)[2]
    assert (outcome.is_met, outcome.drop, outcome.median_ms <= 3) == (False, 2, True)


def test_slow_and_robust_layers_lose_most():
    weight = torch.randn(32, 32, 3, 3, generator=torch.Generator().manual_seed(0))
    weights, costs = dict.fromkeys(["usual", "slow", "sensitive"], weight), {"usual": 1, "slow": 1.5, "sensitive": 1}
    kept = Sharing(weights, torch.eye(9)[:4].sum(0)[None], {"usual": 1, "slow": 1, "sensitive": 1.5}, costs).budgets(
        0.3
    )
    assert kept["slow"] < kept["usual"] < kept["sensitive"]
    assert sum(kept[name] * costs[name] for name in kept) == pytest.approx(0.3 * 1024 * 3.5, abs=2)


def test_an_unreachable_latency_leaves_the_nearest_bundle_and_exits_with_1(
    edgekit_command, data, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgekit.tasks.classification.search.STRONGEST", 1)
    monkeypatch.setattr("edgekit.tasks.classification.search.STEPS_FOR_LATENCY", 1)
    torch.export.save(
        torch.export.export(networks.pretrained(3).eval(), (torch.zeros(1, 3, 16, 24),)), tmp_path / "m.pt2"
    )
    options = ["--data", data, "-o", tmp_path / "b", "--epochs", 1, "--device", "host", "--profile", "quick"]
    result = edgekit_command("compress", tmp_path / "m.pt2", "--target-ms", 1e-4, *options)
    assert result.exit_code == 1
    assert "cannot be met" in result.stderr.splitlines()[-1]
    manifest = open_bundle(tmp_path / "b").manifest
    assert (manifest.outcome.is_met, manifest.outcome.median_ms > 1e-4, manifest.input.size) == (False, True, (16, 24))
    assert "blocks.1.conv2" in manifest.compression.layers


def test_inspect_measures_what_pruning_would_gain(edgekit_command):
    result = edgekit_command(
        "inspect", f"{networks.__file__}:pretrained", "--input-size", "24x32", "--rate", 6, "--json"
    )
    found = json.loads(result.stdout)
    estimate = found["estimate"]
    assert (estimate["rate"], estimate["median_ms"] > 0, estimate["dense_ms"] > 0) == (6, True, True)
    assert any(layer["kernel"].startswith("pattern3x3") for layer in found["layers"])


@pytest.mark.parametrize(
    "options",
    [["--max-drop", 1, "--rate", 8], ["--max-drop", 1, "--method", "gates", "--sparsity", 0.5], ["--device", "host"]],
)
def test_a_goal_and_a_fixed_amount_do_not_mix(edgekit_command, options):
    assert edgekit_command("compress", "x", "--data", "d", "-o", "b", *options).exit_code == 2
