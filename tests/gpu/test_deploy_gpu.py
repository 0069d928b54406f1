"""`deploy` and `tune` with --backend gpu, on PoCL and lavapipe."""

import csv
import io
import json
import re

import pytest

import edgekit
from edgekit.bundle.graph import read_graph
from edgekit.deployment.bench.layers import WAITING, match_gpu_events
from edgekit.deployment.bench.records import EngineResults
from edgekit.deployment.report.findings import verdict
from edgekit.deployment.report.schema import Report
from tests.support.bundles import write_bundle
from tests.support.gpus import require_lavapipe, use_vulkan_driver
from tests.support.graphs import Net

ON_GPU = ["--device", "host", "--backend", "gpu", "--profile", "quick"]


@pytest.fixture
def small(pocl, tmp_path, monkeypatch):
    use_vulkan_driver(monkeypatch, tmp_path / "none.json")
    net = Net()
    x = net.conv(net.conv(net.input(12, 12, 32), 32, activation="relu", name="first"), 32, name="second")
    return write_bundle(tmp_path / "bundle", net.output(net.unary("ABS", x, name="abs")))


def test_software_gpus_are_marked_and_give_no_speedup(edgekit_command, small, tmp_path, monkeypatch):
    require_lavapipe(monkeypatch)
    printed = edgekit_command("deploy", small, *ON_GPU, "-o", tmp_path).stdout
    report = Report.model_validate_json((tmp_path / "report.json").read_bytes())
    gpus = {engine.name: engine.gpu for engine in report.engines if engine.gpu}
    assert {name: (gpu.precision, gpu.software, [op.layer for op in gpu.cpu_ops]) for name, gpu in gpus.items()} == {
        "edgekit-gpu": ("fp32", True, ["abs"]),
        "edgekit-gpu-fp16-storage": ("fp16-storage", True, ["abs"]),
        "edgekit-gpu-dense": ("fp32", True, ["abs"]),
        "litert-gpu": ("fp32", True, []),
        "litert-gpu-fp16": ("fp16", True, []),
    }
    assert [(item.name, "no fp16 arithmetic" in item.reason) for item in report.skipped] == [("edgekit-gpu-fp16", True)]
    layers = {layer.name: layer for layer in report.engines[0].layers}
    assert (layers["second"].kernel, report.speedups) == ("pattern3x3/opencl", [])
    assert "the one run of layers that the GPU takes" in layers["abs"].reason
    assert min(layers["second"].median_ms, layers[WAITING].median_ms) > 0
    for text in (printed, (tmp_path / "report.html").read_text()):
        for words in (
            "edgekit-gpu (SOFTWARE)",
            "This is a software GPU",
            "on the CPU: ABS in abs",
            "no layer times",
        ):
            assert words in text
    rows = csv.DictReader(io.StringIO(edgekit_command("report", tmp_path, "--csv").stdout))
    assert {row["engine"] for row in rows if row["emulated"] == "True"} == set(gpus)
    gate = edgekit_command("report", tmp_path, tmp_path, "--fail-slower-than", 5)
    assert (gate.exit_code, "has a software GPU" in gate.stderr) == (1, True)


def test_a_gpu_that_is_real_is_compared_with_every_baseline(small, tmp_path, monkeypatch):
    def as_if_real(results):
        return json.loads(results.replies["describe"].replace('"software": true', '"software": false'))

    monkeypatch.setattr(EngineResults, "placement", property(as_if_real))
    report = edgekit.deploy(small, device="host", backend="gpu", profile="quick", output=tmp_path)
    assert [item.baseline for item in report.speedups_of()][:3] == ["edgekit-gpu-dense", "edgekit", "litert-dense"]
    assert {item.engine for item in report.speedups} == {"edgekit-gpu", "edgekit-gpu-fp16-storage"}
    assert verdict(report).startswith("On the host, edgekit-gpu runs at")


def test_an_engine_that_leaves_work_to_the_cpu_says_how_much(small, tmp_path):
    net = Net()
    x = net.conv(net.conv(net.conv(net.input(8, 8, 8), 8), 8), 8)
    bundle = write_bundle(tmp_path / "far", net.output(net.conv(x, 8, dilation=64)))
    report = edgekit.deploy(bundle, device="host", backend="gpu", profile="quick", output=tmp_path)
    assert report.engines[0].title == "edgekit-gpu (SOFTWARE) (25% on the CPU)"


def test_without_a_driver_no_time_has_a_gpus_name(edgekit_command, small, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "missing.icd")
    printed = edgekit_command("deploy", small, *ON_GPU, "-o", tmp_path).stdout
    report = Report.model_validate_json((tmp_path / "report.json").read_bytes())
    assert ([engine.name for engine in report.engines][:2], report.speedups) == (["edgekit", "litert-dense"], [])
    assert re.search(r"\nedgekit-gpu, .* were skipped: it fell back to the CPU, as no OpenCL driver offers", printed)
    assert "litert-gpu and litert-gpu-fp16 were skipped: LiteRT finds no GPU driver" in printed
    assert "did not run on a GPU" in printed
    tuned = edgekit_command("tune", small, *ON_GPU, "-o", tmp_path / "tuning")
    assert (tuned.exit_code, "no OpenCL driver" in tuned.stderr) == (1, True)


def test_tune_searches_work_groups_and_deploy_uses_them(small, tmp_path):
    common = {"device": "host", "backend": "gpu", "profile": "quick"}
    tuning = edgekit.tune(small, trials=4, output=tmp_path / "tuning", **common)
    assert ([item.name for item in tuning.skipped], tuning.engines[0].software_gpu) == (["edgekit-gpu-fp16"], True)
    assert len({choice.split("/")[1] for choice in tuning.engines[0].layers[0].times_ms}) > 1
    report = edgekit.deploy(small, tuning=tuning.file, output=tmp_path, **common)
    assert report.settings.tuned_layers == sum(len(engine.layers) for engine in tuning.engines) == 6


def test_litert_kernels_get_a_layers_name_only_when_that_is_sure(small):
    nodes = list(read_graph(small / "dense.tflite").nodes.values())
    assert match_gpu_events(["convert", "conv_a", "conv_b"], nodes) == ["(convert)", "first", "second"]
    assert match_gpu_events(["conv_a"], nodes) == ["(conv_a)"]


def test_bundles_of_several_networks_are_refused(edgekit_command, captioner, mixture, tmp_path):
    for bundle, message in [(captioner, "only on the CPU"), (mixture, "edgekit export --point")]:
        result = edgekit_command("deploy", bundle.folder, *ON_GPU, "-o", tmp_path)
        assert (result.exit_code, message in result.stderr) == (1, True)
