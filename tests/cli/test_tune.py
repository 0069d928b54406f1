import json

import pytest

import edgekit
from edgekit.deployment.bench import tuning
from edgekit.deployment.report.findings import warnings
from tests.support.bundles import write_bundle
from tests.support.graphs import residual_net


@pytest.fixture(scope="module")
def small_bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("tune") / "bundle", residual_net(40))


def deployed(bundle, file):
    return edgekit.deploy(bundle, device="host", profile="quick", output=file.parent, tuning=file)


def test_deploy_runs_what_tune_chose(edgekit_command, small_bundle, tmp_path):
    file = tmp_path / "new folder" / "it's tuned.txt"
    options = ["--device", "host", "--profile", "quick", "--trials", 6, "-o", file, "--json"]
    (engine,) = json.loads(edgekit_command("tune", small_bundle, *options).stdout)["engines"]
    chosen = {layer["name"]: layer["choice"] for layer in engine["layers"]}
    assert set(chosen) == {"stem", "a.conv1", "a.conv2", "b.conv1", "b.conv2", "b.shortcut"}
    assert all(len(layer["times_ms"]) >= 8 and min(layer["times_ms"].values()) > 0 for layer in engine["layers"])
    report = deployed(small_bundle, file)
    assert {x.name: x.tiling or x.kernel for x in report.engines[0].layers if x.name in chosen} == chosen
    assert (report.settings.tuned_layers or 0) == sum(choice != "xnnpack" for choice in chosen.values())


@pytest.mark.parametrize(
    ("default", "times", "retiled", "moved"),
    [
        ("a/1", {"a/1": 1, "b/1": 0.99, "xnnpack": 3}, "a/1", "a/1"),
        ("a/1", {"a/1": 1, "b/1": 0.8, "xnnpack": 3}, "b/1", "b/1"),
        ("a/1", {"a/1": 1, "b/1": 0.9, "xnnpack": 0.5}, "b/1", "xnnpack"),
        ("xnnpack", {"a/1": 1, "b/1": 0.5, "xnnpack": 1}, "xnnpack", "b/1"),
        ("xnnpack", {"a/1": 1, "b/1": 0.95, "xnnpack": 1}, "xnnpack", "xnnpack"),
    ],
)
def test_only_clear_gains_are_tried(default, times, retiled, moved):
    layer = tuning.TunedLayer(name="", key="", choice=default, default=default, times_ms=times)
    assert tuning.fastest_tiling(layer).choice == retiled
    assert tuning.on_faster_side(tuning.fastest_tiling(layer)).choice == moved


def test_a_file_for_another_model_gets_a_warning_and_a_bad_one_an_error(small_bundle, tmp_path):
    (tmp_path / "tuning").write_text("edgekit-tuning 1\nneon,1,3x3x9,9x9x9,99 window-1x1x1/1\n")
    assert any("gave no layer a tiling" in warning for warning in warnings(deployed(small_bundle, tmp_path / "tuning")))
    (tmp_path / "tuning").write_text("edgekit-tuning 1\nnonsense\n")
    with pytest.raises(edgekit.EdgekitError, match="line 2: expected"):
        deployed(small_bundle, tmp_path / "tuning")
    with pytest.raises(edgekit.EdgekitError, match="missing is not a file"):
        deployed(small_bundle, tmp_path / "missing")


def test_another_file_is_never_replaced(edgekit_command, small_bundle, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = edgekit_command("tune", small_bundle, "--device", "host", "-o", tmp_path / "notes.txt")
    assert (result.exit_code, (tmp_path / "notes.txt").read_text()) == (1, "mine")
    assert "not a tuning file" in result.stderr
