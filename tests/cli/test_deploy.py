import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import edgekit
from edgekit.bundle.folder import sha256
from edgekit.deployment.report.schema import Report

ENGINES = ["edgekit", "litert-dense", "litert-sparse", "mnn-dense", "mnn-sparse"]


def with_wrong_expectation(bundle, folder, file):
    shutil.copytree(bundle, folder)
    sample = dict(np.load(folder / "sample.npz"))
    np.savez(folder / "sample.npz", **sample | {file: sample[file] * 1.002})
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["files"]["sample.npz"] = sha256(folder / "sample.npz")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("threads", [1, 2])
def test_the_report_has_every_engine_and_layer(edgekit_command, bundle, tmp_path, threads):
    options = ["--device", "host", "-o", tmp_path, "--profile", "quick", "--threads", threads, "--json"]
    report = json.loads(edgekit_command("deploy", bundle, *options).stdout)
    assert report == json.loads((tmp_path / "report.json").read_bytes())
    assert (report["format"], report["device"]["emulated"], report["skipped"]) == (1, False, [])
    assert [engine["name"] for engine in report["engines"]] == ENGINES
    pruned = set(json.loads((bundle / "manifest.json").read_bytes())["compression"]["layers"])
    for engine in report["engines"]:
        assert engine["median_ms"] == np.median(engine["rounds_ms"]) <= engine["p90_ms"]
        assert engine["relative_error"] < 1e-4
        assert pruned | {"stem", "classifier"} <= {layer["name"] for layer in engine["layers"]}
    for speedup, baseline in zip(report["speedups"], report["engines"][1:], strict=True):
        assert speedup["baseline"] == baseline["name"]
        assert speedup["ratio"] == pytest.approx(baseline["median_ms"] / report["engines"][0]["median_ms"])
    kernels = [
        {layer["kernel"] for layer in engine["layers"] if layer["name"] in pruned} for engine in report["engines"]
    ]
    assert kernels[0].pop().startswith("pattern3x3/")
    assert kernels[:3] == [set(), {"xnnpack"}, {"xnnpack"}]


def test_a_peer_with_a_wrong_answer_is_skipped_and_not_timed(edgekit_command, bundle, tmp_path):
    wrong = with_wrong_expectation(bundle, tmp_path / "wrong", "model.onnx")
    table = edgekit_command("deploy", wrong, "--device", "host", "-o", tmp_path, "--profile", "quick").stdout
    assert "mnn-sparse was skipped: its output is off by 2.0e-03" in table
    report = Report.model_validate_json((tmp_path / "report.json").read_bytes())
    assert [engine.name for engine in report.engines] == ENGINES[:-1]


def test_our_own_wrong_answer_gives_no_report(bundle, tmp_path):
    wrong = with_wrong_expectation(bundle, tmp_path / "wrong", "model.tflite")
    with pytest.raises(edgekit.EdgekitError, match="the edgekit engine failed: its output is off"):
        edgekit.deploy(wrong, device="host", output=tmp_path / "report")
    assert not any((tmp_path / "report").iterdir())


def test_deploying_never_imports_torch(bundle, tmp_path):
    script = (
        "import sys, edgekit, edgekit.cli\n"
        "edgekit.deploy(sys.argv[1], device='host', output=sys.argv[2], profile='quick')\n"
        "edgekit.inspect(sys.argv[1]), edgekit.eval\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, bundle, tmp_path], text=True) == "False\n"


def test_the_demo_leaves_an_accurate_bundle_and_a_report(edgekit_command, tmp_path):
    result = edgekit_command("demo", "-o", tmp_path)
    manifest = json.loads((tmp_path / "bundle" / "manifest.json").read_bytes())
    assert manifest["metrics"]["compressed"]["top1"] > 0.93
    assert Report.model_validate_json((tmp_path / "report" / "report.json").read_bytes()).files == manifest["files"]
    assert all(word in result.stdout for word in [*ENGINES, "conv2_1", "pattern3x3/"])
