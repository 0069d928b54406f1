"""A MobileNet-like model from `compress --sparsity --int8` to a report."""

import json
import tomllib

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from safetensors.numpy import load_file

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.tolerance import relative_error
from edgekit.data.images import load_input
from edgekit.export.files import COMPRESSED_NAMES, export_and_verify
from edgekit.export.int8 import Quantiser
from edgekit.tasks.table import format_bundle
from tests.support import networks
from tests.support.blocks import is_in_blocks


@pytest.fixture(scope="module")
def quantised(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("int8") / "bundle"
    options = {"input_size": 32, "batch_size": 8, "epochs": 2, "sparsity": 0.8, "int8": True}
    edgekit.compress(f"{networks.__file__}:separable", data=data, output=folder, **options)
    return folder


def test_1x1_layers_are_pruned_where_that_buys_time(quantised):
    compression = open_bundle(quantised).manifest.compression
    assert set(compression.layers) == {"expand", "project", "patterned"}
    assert 0.8 <= compression.sparsity < 0.802
    assert 8 <= compression.rate < 8.01
    assert {name: reason.split()[-1] for name, reason in compression.details["skipped"].items()} == {
        "narrow": "writing",
        "gate": "vector",
        "dilated": "dilation",
    }


def test_int8_implies_blocks_of_four(quantised):
    bundle, weights = open_bundle(quantised), load_file(quantised / "weights.safetensors")
    assert all(is_in_blocks(weights[f"{layer}.weight"], 4) for layer in ("expand", "project"))
    assert bundle.manifest.compression.block == tomllib.loads((quantised / "recipe.toml").read_text())["block"] == 4
    assert "in blocks of 4" in format_bundle(bundle)


def test_the_int8_files_are_standard_small_and_as_accurate(quantised, data, edgekit_command):
    manifest = open_bundle(quantised).manifest
    assert manifest.metrics["compressed_int8"] == manifest.metrics["dense_int8"] == {"top1": 1}
    assert edgekit.eval(quantised, data=data).metrics == manifest.metrics
    images = [load_input(path, manifest.input)[None] for path in sorted(data.glob("val/*/*"))]
    for name in ("model.int8.tflite", "dense.int8.tflite"):
        # Top-1 is perfect on these images even with a poor file, and the scores themselves are not.
        found, exact = (
            np.concatenate([*map(LiteModel(quantised / file), images)]) for file in (name, name.replace(".int8", ""))
        )
        assert 0 < np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)
        interpreter = Interpreter(str(quantised / name))
        assert [end[0]["dtype"] for end in (interpreter.get_input_details(), interpreter.get_output_details())] == [
            np.float32
        ] * 2
        layers = {tensor["name"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
        assert {layers[layer] for layer in ("stem", "pool", "expand", "depthwise", "patterned")} == {np.int8}
    assert (quantised / "model.int8.tflite").stat().st_size < (quantised / "dense.int8.tflite").stat().st_size
    sparsity = {layer.name: layer.sparsity for layer in edgekit.inspect(quantised / "model.int8.tflite").layers}
    assert all(sparsity[name] >= share - 1e-9 for name, share in manifest.compression.layers.items())
    image = next((data / "val" / "red").iterdir())
    assert ": red (" in edgekit_command("run", quantised, image, "--int8").stdout


def test_the_report_compares_int8_with_every_baseline(quantised, edgekit_command, tmp_path):
    text = edgekit_command("deploy", quantised, "--device", "host", "--profile", "quick", "-o", tmp_path).stdout
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert report["skipped"] == []
    assert {e["name"] for e in report["engines"] if e["precision"] == "int8"} == {"edgekit-int8", "litert-int8"}
    pairs = {(speedup["engine"], speedup["baseline"]) for speedup in report["speedups"]}
    assert {("edgekit", "litert-int8"), ("edgekit-int8", "litert-dense"), ("edgekit-int8", "litert-int8")} <= pairs
    assert "edgekit-int8 runs at" in text
    assert "Accuracy (top-1, int8)" in (tmp_path / "report.html").read_text()


def test_a_bundle_without_int8_says_so(bundle, data, edgekit_command):
    result = edgekit_command("run", bundle, next((data / "val" / "red").iterdir()), "--int8")
    assert (result.exit_code, "has no model.int8.tflite" in result.stderr) == (1, True)


def test_a_filter_that_was_pruned_away_keeps_its_bias_and_no_score_is_clipped(tmp_path):
    model = networks.separable()
    with torch.no_grad():
        for conv in (model.expand, model.depthwise, model.patterned):
            conv.weight[::2], conv.bias[::2] = 0, 0.5
    images = np.random.default_rng(0).normal(size=(12, 1, 16, 16, 3)) * np.linspace(3, 0.1, 12).reshape(-1, 1, 1, 1, 1)
    batches = list(images.astype(np.float32))
    outputs = export_and_verify(model, batches[0], tmp_path, COMPRESSED_NAMES, Quantiser(batches))
    assert relative_error(outputs["model.int8.tflite"], outputs["model.tflite"]) < 0.02
