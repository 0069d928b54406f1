import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter

import edgekit
from edgekit.bundle.tolerance import relative_error
from edgekit.export import files as export_files
from edgekit.models.loading import load_model
from edgekit.training.images import Trainer
from tests.support import networks

FILES = {"model.tflite", "dense.tflite", "model.onnx", "dense.onnx", "weights.safetensors", "sample.npz", "recipe.toml"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_bundle_is_whole_and_stdout_is_its_manifest(compressed):
    folder, result = compressed
    stored = contents(folder)
    manifest = json.loads(stored.pop("manifest.json"))
    assert json.loads(result.stdout) == manifest
    assert manifest["files"] == {name: hashlib.sha256(stored[name]).hexdigest() for name in FILES}
    assert manifest["labels"] == ["blue", "green", "red"]
    assert manifest["input"] == {"size": [24, 24], "mean": [0.485, 0.456, 0.406], "std": [0.25] * 3, "stretch": False}
    assert manifest["metrics"] == {"dense": {"top1": 1}, "compressed": {"top1": 1}}
    assert manifest["splits"]["report"] == {"source": "val", "images": 30}
    assert 8 <= manifest["compression"]["rate"] < 8.01
    assert "retraining" in result.stderr
    assert list(folder.parent.iterdir()) == [folder]
    assert not any(networks.__file__.encode() in content for content in contents(folder).values())


def test_the_stock_runtime_gives_the_answers_of_the_saved_weights(bundle):
    batch = np.random.default_rng(0).normal(size=(1, 24, 24, 3)).astype(np.float32)
    signature = Interpreter(str(bundle / "model.tflite")).get_signature_runner()
    (output,) = signature(**dict.fromkeys(signature.get_input_details(), batch)).values()
    model = load_model(f"{networks.__file__}:Residual", bundle / "weights.safetensors").module
    with torch.no_grad():
        assert relative_error(output, model(torch.from_numpy(batch).permute(0, 3, 1, 2)).numpy()) < 1e-5


def test_float16_weights_are_smaller_and_are_what_is_scored(bundle, data, tmp_path):
    options = {"input_size": 24, "std": [0.25], "epochs": 0, "float16": True}
    half = edgekit.compress(str(bundle), data=data, output=tmp_path / "b", **options)
    assert half.file("dense.tflite").stat().st_size < 0.6 * (bundle / "dense.tflite").stat().st_size
    assert edgekit.eval(half.folder, data=data).metrics == half.manifest.metrics
    assert "float16 = true" in half.file("recipe.toml").read_text()


def test_the_files_are_lean(bundle):
    assert (bundle / "dense.tflite").stat().st_size > 3 * (bundle / "model.tflite").stat().st_size
    assert "TRANSPOSE" not in {layer.op for layer in edgekit.inspect(bundle).layers}
    onnx_ops = {node.op_type for node in onnx.load(bundle / "model.onnx").graph.node}
    assert onnx_ops == {"Conv", "Relu", "Add", "MaxPool", "ReduceMean", "Gemm"}


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("nonsense", {}, "unknown model"),
        ("vgg16-cifar", {"--weights": "missing.pt"}, "missing.pt does not exist"),
        ("vgg16-cifar", {"--data": "missing"}, "missing does not exist"),
        ("vgg16-cifar", {"--data": "empty"}, "no images in empty"),
        ("vgg16-cifar", {"--input-size": 8}, "cannot run on an input of shape (1, 3, 8, 8)"),
        ("vgg16-cifar", {"--rate": 1e9}, "no weights"),
        (f"{networks.__file__}:separable", {"--sparsity": 0.99999}, "no weights"),
        ("vgg16-cifar", {"--mean": "0.5, 0.5"}, "mean has 2 values"),
        ("vgg16-cifar", {"--rate": "inf"}, "finite"),
        (f"{networks.__file__}:linear", {}, "needs ungrouped 3x3 convolutions"),
        (f"{networks.__file__}:standardised", {}, "cannot prune blocks.0.conv2"),
        (f"{networks.__file__}:TwoHeads", {}, "its head cannot be replaced"),
        (f"{networks.__file__}:lazy", {}, "lazy layers"),
        (f"{networks.__file__}:Branching", {}, "cannot be exported"),
    ],
)
def test_bad_input_gets_one_message_before_training(
    edgekit_command, bundle, data, tmp_path, monkeypatch, model, options, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Trainer, "__init__", lambda *arguments: pytest.fail("training started"))
    (tmp_path / "empty").mkdir()
    existing = shutil.copytree(bundle, tmp_path / "existing")
    options = {"--method": "pattern", "--data": data, "-o": existing, "--input-size": 32} | options
    result = edgekit_command("compress", model, *(word for pair in options.items() for word in pair))
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert message in result.stderr.splitlines()[-1]
    assert contents(existing) == contents(bundle)


def test_gates_prune_every_layer_of_a_classifier(edgekit_command, data, tmp_path):
    options = ["--method", "gates", "--sparsity", 0.85, "--input-size", 16, "--batch-size", 4, "--epochs", 8, "--int8"]
    result = edgekit_command(
        "compress", f"{networks.__file__}:Tutorial", "--data", data, "-o", tmp_path / "b", *options
    )
    inspection = edgekit.inspect(tmp_path / "b")
    assert inspection.manifest.compression.sparsity == pytest.approx(0.85, abs=0.001)
    assert f"{inspection.manifest.compression.sparsity:.2%} zeros" in result.stdout
    sparsities = {layer.name: layer.sparsity for layer in inspection.layers if layer.sparsity is not None}
    assert sparsities == pytest.approx(inspection.manifest.compression.layers)
    assert min(scores["top1"] for scores in inspection.manifest.metrics.values()) > 0.9
    assert not {"TRANSPOSE", "GATHER", "GATHER_ND"} & {layer.op for layer in inspection.layers}


def test_a_wrong_export_keeps_the_old_bundle_and_resume_finishes_without_training(bundle, data, tmp_path, monkeypatch):
    existing = shutil.copytree(bundle, tmp_path / "existing")
    settings = {"data": data, "output": existing, "input_size": 16, "epochs": 1, "dense_epochs": 1}

    def corrupt(flatbuffer):
        largest = max(flatbuffer.buffers, key=lambda buffer: 0 if buffer.data is None else len(buffer.data))
        largest.data = (largest.data.view(np.float32) * 2).view(np.uint8)

    with monkeypatch.context() as patch:
        patch.setattr(export_files, "encode_sparse_weights", corrupt)
        with pytest.raises(edgekit.EdgekitError, match=r"model\.tflite differs from PyTorch"):
            edgekit.compress(f"{networks.__file__}:Tutorial", **settings)
    assert contents(existing) == contents(bundle)

    monkeypatch.setattr(Trainer, "_train_epoch", lambda *arguments: pytest.fail("trained again"))
    assert edgekit.compress(f"{networks.__file__}:Tutorial", resume=True, **settings).manifest.input.size == (16, 16)
    assert list(tmp_path.iterdir()) == [existing]


@pytest.mark.parametrize(
    "options",
    [
        ["--rate", "2"],
        ["--sparsity", "80"],
        ["--method", "magic"],
        ["--library", "paper", "--patterns", "8"],
        ["--method", "gates"],
        ["--criterion", "class-blind"],
        ["--beam", "2"],
        ["--block", "4"],
        ["--sparsity", "0.5", "--block", "0"],
        ["--method", "hard", "--sparsity", "0.5", "--rate", "8"],
    ],
)
def test_usage_errors_exit_with_2(edgekit_command, options):
    assert edgekit_command("compress", "x", "--method", "pattern", "--data", "d", "-o", "b", *options).exit_code == 2
