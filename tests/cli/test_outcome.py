import json

import pytest
import torch

from edgekit.bundle.folder import open_bundle
from tests.support import networks


def test_an_unreachable_latency_leaves_the_nearest_bundle_and_exits_with_1(
    edgekit_command, data, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgekit.tasks.search.STRONGEST", 1)
    torch.export.save(
        torch.export.export(networks.pretrained(3).eval(), (torch.zeros(1, 3, 16, 24),)), tmp_path / "m.pt2"
    )
    options = ["--data", data, "-o", tmp_path / "b", "--epochs", 1, "--device", "host", "--profile", "quick"]
    result = edgekit_command("compress", tmp_path / "m.pt2", "--target-ms", 1e-4, "--method", "pattern", *options)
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
