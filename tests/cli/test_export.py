import importlib.util
import json
import resource
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from safetensors.numpy import load_file
from torch import nn
from torch.nn.utils import prune

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import open_bundle
from edgekit.bundle.litert import LiteModel
from edgekit.export.files import try_export
from tests.support.blocks import is_in_blocks
from tests.support.graphs import Net

EXAMPLE = Path(__file__).parents[2] / "examples" / "prune_audio.py"
KERAS_MODEL = """
import sys, keras, numpy as np, tensorflow as tf
image = keras.Input((20, 28, 1))
pruned = keras.layers.Conv2D(32, 3, padding="same", activation="relu")
features = pruned(keras.layers.Conv2D(32, 3)(image))
model = keras.Model(image, keras.layers.Dense(3)(keras.layers.Flatten()(features)))
pruned.kernel.assign(pruned.kernel * (np.arange(9 * 32 * 32) % 10 == 0).reshape(3, 3, 32, 32))
model.save(sys.argv[1] + "/model.keras")
model.export(sys.argv[1] + "/saved")
converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1] + "/saved")
converter.optimizations = [tf.lite.Optimize.DEFAULT, tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
converter.target_spec.supported_types = [tf.float16]
open(sys.argv[1] + "/half.tflite", "wb").write(converter.convert())
np.save(sys.argv[1] + "/ones.npy", model(np.ones((1, 20, 28, 1))))
"""


def deployed(folder, tmp_path):
    return edgekit.deploy(folder, device="host", output=tmp_path / "report", profile="quick", rounds=5)


def zeros_by_layer(source):
    return {layer.name: layer.sparsity for layer in edgekit.inspect(source).layers if layer.sparsity}


@pytest.mark.parametrize("file", ["model.tflite", "model.onnx"])
def test_a_pruned_file_keeps_its_zeros_and_its_scores(edgekit_command, bundle, data, tmp_path, file):
    pixels = ["--mean", "0.485,0.456,0.406", "--std", "0.25"]
    result = edgekit_command("export", bundle / file, "-o", tmp_path / "b", "--data", data, *pixels)
    assert "compressed 100.0%" in result.stdout
    assert zeros_by_layer(tmp_path / "b") == zeros_by_layer(bundle)
    assert (tmp_path / "b" / "dense.tflite").stat().st_size > 3 * (tmp_path / "b" / "model.tflite").stat().st_size
    assert edgekit.run(tmp_path / "b", next((data / "val" / "red").iterdir()))[0].label == "red"
    assert any(layer.kernel.startswith("pattern3x3") for layer in deployed(tmp_path / "b", tmp_path).engines[0].layers)


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="the tensorflow extra is not installed")
def test_keras_files_and_saved_models_keep_their_zeros(tmp_path):
    subprocess.run([sys.executable, "-c", KERAS_MODEL, tmp_path], check=True, capture_output=True)
    for source, tolerance in {"model.keras": 1e-4, "saved": 1e-4, "half.tflite": 1e-2}.items():
        exported = export(tmp_path / source, output=tmp_path / "b")
        assert (exported.manifest.input.size, exported.manifest.input.channels) == ((20, 28), 1)
        assert list(exported.manifest.compression.layers.values()) == pytest.approx([0.9], abs=0.01)
        found = LiteModel(exported.file("model.tflite"))(np.ones((1, 20, 28, 1), np.float32))
        np.testing.assert_allclose(found, np.load(tmp_path / "ones.npy"), atol=tolerance)
        assert any(layer.kernel.startswith("unstructured") for layer in edgekit.inspect(exported.folder).layers)


def test_the_audio_example_prunes_a_model_with_two_inputs_and_two_outputs(edgekit_command, data, tmp_path):
    runpy.run_path(EXAMPLE)["main"](tmp_path / "b")
    manifest = open_bundle(tmp_path / "b").manifest
    assert manifest.compression.rate == pytest.approx(6, abs=0.05)
    assert min(scores["metric"] for scores in manifest.metrics.values()) > 0.95
    assert [tensor.shape for tensor in manifest.tensors.inputs] == [[1, 32, 48, 1], [1, 1]]
    assert [tensor.shape for tensor in manifest.tensors.outputs] == [[1, 6], [1, 1]]
    result = edgekit_command("deploy", tmp_path / "b", "--device", "host", "--profile", "quick", "-o", tmp_path / "r")
    assert "pattern3x3" in result.stdout
    report = json.loads((tmp_path / "r" / "report.json").read_bytes())
    assert [engine["name"] for engine in report["engines"][3:]] == ["mnn-dense", "mnn-sparse"]
    assert "no image classifier" in edgekit_command("eval", tmp_path / "b", "--data", data).stderr


def test_prune_makes_blocks_of_reordered_channels(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(10, 30), nn.ReLU(), nn.Linear(30, 12))
    batch, options = (torch.randn(4, 10), torch.arange(4)), {"method": "hard", "sparsity": 0.5, "epochs": 0}
    bundle = edgekit.prune(
        model, [batch], nn.CrossEntropyLoss(), output=tmp_path / "b", block=4, float16=True, **options
    )
    assert np.float16 in {of["dtype"] for of in Interpreter(str(bundle.file("model.tflite"))).get_tensor_details()}
    weights = load_file(bundle.file("weights.safetensors"))
    assert (bundle.manifest.compression.block, is_in_blocks(weights["2.weight"], 4)) == (4, True)
    assert sorted(weights["0.bias"]) == sorted(model[0].bias.tolist())
    assert weights["0.bias"].tolist() != model[0].bias.tolist()


def test_prune_takes_a_masked_model_and_a_list_of_batches_and_leaves_the_model_alone(tmp_path):
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    prune.l1_unstructured(model[0], "weight", 0.25)
    batch, loss = (torch.randn(4, 8), torch.tensor([0, 1, 0, 1])), nn.CrossEntropyLoss()
    options = {"output": tmp_path / "b", "method": "gradual", "sparsity": 0.5, "epochs": 1}
    with pytest.raises(edgekit.EdgekitError, match="must yield"):
        edgekit.prune(model, [({"input": batch[0]}, batch[1])], loss, **options)
    assert edgekit.prune(model, [batch] * 4, loss, **options).manifest.compression.sparsity == pytest.approx(0.5)
    assert (prune.is_pruned(model), int(model[0].weight.count_nonzero())) == (True, 96)


@pytest.mark.parametrize("option", [["--mean", 0.5], ["--input-size", 99]])
def test_image_options_are_refused_for_a_model_that_takes_no_image(edgekit_command, tmp_path, option):
    net = Net()
    net.output(net.conv(net.input(3, 8, 8), 4)).save(tmp_path / "m.tflite")
    result = edgekit_command("export", tmp_path / "m.tflite", "-o", tmp_path / "b", *option)
    assert (
        f"{option[0]} is for one channel-last float image, and this model takes float32 (1, 3, 8, 8)" in result.stderr
    )


class Spectrum(nn.Module):
    def forward(self, images):
        return torch.linalg.eigvalsh(images).flatten(1)


def test_an_op_that_cannot_be_converted_is_named_with_its_module():
    model = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Sequential(nn.ReLU(), Spectrum()))
    with pytest.raises(edgekit.EdgekitError, match=r"the op aten\._linalg_eigh in 1\.1 \(Spectrum\)"):
        try_export(model, np.ones((1, 4, 4, 3), np.float32))


@pytest.mark.parametrize("content", [b"", b"\0\0\0\0TFL3" + b"\xff" * 40])
def test_a_broken_tflite_file_leaves_nothing(edgekit_command, tmp_path, content):
    (tmp_path / "m.tflite").write_bytes(content)
    result = edgekit_command("export", tmp_path / "m.tflite", "-o", tmp_path / "b")
    assert (result.exit_code, "m.tflite" in result.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["m.tflite"]


@pytest.mark.parametrize("file", ["model.tflite", "model.onnx"])
def test_a_full_disk_gives_one_error_and_leaves_the_earlier_bundle_whole(edgekit_command, bundle, tmp_path, file):
    earlier, limits = open_bundle(shutil.copytree(bundle, tmp_path / "b")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        result = edgekit_command("export", bundle / file, "-o", earlier.folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.exit_code, result.stderr.count("Error:")) == (1, 1)
    assert list(tmp_path.iterdir()) == [earlier.folder]
    assert open_bundle(earlier.folder) == earlier
    assert all(map(earlier.file, earlier.manifest.files))
