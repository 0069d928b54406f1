import json

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import TensorType
from safetensors.torch import load_file, load_model
from torch import nn

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.bundle.graph import operation_name, read_flatbuffer
from edgekit.core.settings import CompressSettings
from edgekit.data.images import load_input
from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.process import EngineProcess
from edgekit.deployment.engines.mnn_files import mnn_file
from edgekit.methods.quantization.method import CarefulQuantiser
from edgekit.tasks.captioning.export import torch_stages
from edgekit.tasks.captioning.network import Captioner, Decoder, Lstm
from edgekit.tasks.captioning.running import Stages, open_captioner
from edgekit.tasks.captioning.strengths import with_strengths
from edgekit.tasks.captioning.words import LONGEST
from edgekit.training.job import Job
from tests.support import captions
from tests.support.interrupting import interrupted_at

OPTIONS = ["--encoder", f"{captions.__file__}:encoder", "--input-size", 16, "--hidden-size", 32, "--batch-size", 2]
RED = "look one red ripe tomato"


def test_the_manifest_has_the_scores_and_the_zeros(captioner):
    manifest, weights = captioner.manifest, load_file(captioner.file("weights.safetensors"))
    decoder = [tensor for name, tensor in weights.items() if name.startswith("decoder.")]
    matrices = np.concatenate([tensor.flatten() for tensor in decoder if tensor.dim() > 1])
    assert (matrices == 0).mean() == pytest.approx(0.8, abs=0.001) == manifest.compression.sparsity
    kept = np.count_nonzero(matrices) + sum(len(tensor) for tensor in decoder if tensor.dim() == 1)
    assert manifest.compression.decoder_rate == pytest.approx(sum(tensor.numel() for tensor in decoder) / kept)
    assert manifest.compression.details["encoder_rate"] == pytest.approx(4, rel=0.01)
    assert (weights["encoder.2.weight"] == 0).float().mean() > 0.7
    for metrics in manifest.metrics.values():
        assert metrics["bleu4"] > 0.7 > metrics["novel_captions"]
    assert {"model.onnx", "model.step.onnx", "dense.step.onnx"} < set(manifest.files)


def test_the_file_has_two_signatures_with_explicit_state(captioner):
    signatures = Interpreter(str(captioner.file("model.tflite"))).get_signature_list()
    assert {name: (set(ends["inputs"]), set(ends["outputs"])) for name, ends in signatures.items()} == {
        "encode": ({"image"}, {"features", "keys", "state"}),
        "step": ({"words", "state", "features", "keys"}, {"probabilities", "next_state"}),
    }


def test_run_and_eval(edgekit_command, captioner, caption_data):
    photo = caption_data / "images" / "test 0é.png"
    assert edgekit_command("run", captioner.folder, photo).stdout == f"{photo}: {RED}\n"
    assert (
        json.loads(edgekit_command("run", captioner.folder, photo, "--beam", 1, "--json").stdout)[0]["caption"] == RED
    )
    assert "exported for 1 to 3" in edgekit_command("run", captioner.folder, photo, "--beam", 4).stderr
    assert edgekit.eval(captioner.folder, data=caption_data).metrics == captioner.manifest.metrics
    assert "BLEU-4" in edgekit_command("eval", captioner.folder, "--data", caption_data).stdout


@pytest.fixture
def images(captioner, caption_data):
    plain = [load_input(path, captioner.manifest.input)[None] for path in (caption_data / "images").glob("test*")]
    # Mixed images leave the model unsure, so the beam's slots change places.
    return plain + [np.float32(share) * plain[0] - plain[1] + plain[2] for share in np.linspace(-2, 2, 20)]


def test_pytorch_the_file_and_the_runner_give_the_same_captions(captioner, images):
    model = Captioner(captions.encoder(), Decoder(Lstm(), len(captioner.manifest.labels), 32, 32))
    load_model(model, captioner.file("weights.safetensors"))
    original, exported = torch_stages(model, 3), open_captioner(captioner.file("model.tflite"))
    with Host().start_litert(captioner.file("model.tflite"), 1, {"claim": "all"}, LONGEST) as runner:
        for image in images:
            runner.run(image)
            assert runner.stages()["words"] == exported.caption(image).words == original.caption(image).words
            assert exported.caption(image, 1).words == original.caption(image, 1).words


def test_mnn_still_has_the_image_after_the_first_word(captioner, images):
    encoder, step = (str(mnn_file(captioner.file(name), sparse=False)) for name in ("dense.onnx", "dense.step.onnx"))
    exported = open_captioner(captioner.file("dense.tflite"))
    with EngineProcess([*Host().install().mnn, encoder, "1", "fp32", f"steps={LONGEST}", step]) as runner:
        for image in images:
            runner.run(image)
            assert runner.stages()["words"] == exported.caption(image).words


def test_deploy_times_the_whole_loop(edgekit_command, captioner, tmp_path):
    result = edgekit_command("deploy", captioner.folder, "--device", "host", "--profile", "quick", "-o", tmp_path)
    report, steps = json.loads((tmp_path / "report.json").read_bytes()), captioner.manifest.captioning.sample_steps
    assert (result.exit_code, report["skipped"], steps) == (0, [], 6)
    assert "mnn-dense" in {speedup["baseline"] for speedup in report["token_speedups"]}
    for engine in report["engines"]:
        calls = {layer["name"]: layer["calls"] for layer in engine["layers"]}
        assert (calls["encoder.2"], calls["decoder.output"], calls["(beam search)"]) == (1, steps, steps)
        assert (engine["caption"]["text"], engine["caption"]["steps"]) == (RED, steps)
        assert min(engine["caption"][key] for key in ("encoder_ms", "token_ms", "search_ms")) > 0
    for text in (result.stdout, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert all(part in text for part in ("per token", "decoder.output (x6)", RED, "CIDEr" * text.startswith("<")))


def test_deploy_refuses_an_engine_whose_later_words_are_off(edgekit_command, captioner, tmp_path, monkeypatch):
    right = Stages.word_probabilities

    def last_word_off(*arguments):
        found = right(*arguments)
        found[-1] *= 0.99
        return found

    monkeypatch.setattr(Stages, "word_probabilities", last_word_off)
    result = edgekit_command("deploy", captioner.folder, "--device", "host", "--profile", "quick", "-o", tmp_path)
    assert result.exit_code == 1
    assert f"the edgekit engine failed: it gives the caption '{RED}' the probability" in result.stderr


def test_int8_is_for_the_encoder_and_for_a_dense_decoders_weights(captioner, caption_data):
    def weight_types(name):
        model = read_flatbuffer(captioner.file(name))
        return {
            graph.tensors[op.outputs[0]].name.decode(): graph.tensors[op.inputs[1]].type
            for graph in model.subgraphs
            for op in graph.operators
            if operation_name(model, op) in ("CONV_2D", "FULLY_CONNECTED")
        }

    dense, pruned = weight_types("dense.int8.tflite"), weight_types("model.int8.tflite")
    assert {dense["encoder.2"], pruned["encoder.2"], dense["decoder.from_input"]} == {TensorType.INT8}
    assert pruned["decoder.from_input"] == TensorType.FLOAT32
    assert edgekit.run(captioner.folder, [caption_data / "images" / "test 0é.png"], int8=True)[0].caption == RED
    assert set(captioner.manifest.difference) == {"cider", "cider_int8"}


@pytest.mark.parametrize(
    ("given", "encoder", "chosen"),
    [
        ({}, captions.encoder(), ("gates", 0.95, 6)),
        ({}, None, ("gates", 0.95, None)),
        ({}, nn.Conv2d(3, 32, 1), ("gates", 0.95, None)),
        ({"method": "hard", "sparsity": 0.5}, captions.encoder(), ("hard", 0.5, 6)),
        ({"method": "gradual"}, captions.encoder(), ("gradual", 0.95, 6)),
        ({"method": "pattern"}, captions.encoder(), ("pattern", None, 8)),
        ({"rate": 6}, captions.encoder(), ("pattern", None, 6)),
    ],
)
def test_both_halves_are_pruned_unless_told_otherwise(tmp_path, given, encoder, chosen):
    job = Job("captioner-lstm", None, tmp_path, tmp_path / "out", CompressSettings(**given), resume=False)
    settings = with_strengths(job, encoder, torch.zeros(1, 3, 16, 16)).settings
    assert (settings.method, settings.sparsity, settings.rate) == chosen


def test_inspect_lists_both_signatures(captioner):
    layers = {layer.name: layer for layer in edgekit.inspect(captioner.folder, isa="reference").layers}
    kernels = [layers[name].kernel for name in ("encoder.2", "decoder.embedding", "decoder.from_hidden")]
    assert kernels == ["pattern3x3/reference", "sparse-lookup", "sparse-fc/reference"]


def test_a_gru_goes_on_after_an_interruption(edgekit_command, caption_data, tmp_path, monkeypatch):
    command = ["compress", "captioner-gru", "--method", "gradual", "--sparsity", 0.6, "--data", caption_data, *OPTIONS]
    command += ["-o", tmp_path / "gru", "--beam", 1, "--fine-tune-epochs", 0, "--dense-encoder", "--resume"]
    monkeypatch.setattr(CarefulQuantiser, "__call__", lambda *arguments: 1 / 0)
    with interrupted_at("gradual 3/8") as before:
        assert edgekit_command(*command).exit_code == 1
    with interrupted_at(None) as after:
        result = edgekit_command(*command)
    assert "warning: there are no int8 files, as the model cannot be quantised" in result.stderr
    assert (before[-1], after[0]) == ("gradual 2/8", "gradual 3/8") and not set(before) & set(after)
    assert all(
        part in result.stdout for part in ("decoder.from_input", "60.00% zeros", "over the whole decoder", "CIDEr")
    )
    manifest = open_bundle(tmp_path / "gru").manifest
    assert (manifest.captioning.beam, "encoder_rate" in manifest.compression.details) == (1, False)
    assert list(tmp_path.iterdir()) == [tmp_path / "gru"]


def test_bad_captions_stop_it_before_training(edgekit_command, tmp_path):
    data = captions.write_csv(tmp_path / "data")
    with (data / "captions.csv").open("a") as file:
        file.write("gone.png,A cat\n")
    result = edgekit_command(
        "compress", "captioner-lstm", "--method", "hard", "--sparsity", 0.5, "--data", data, "-o", tmp_path / "out"
    )
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert "captions.csv, line 146: the image 'gone.png'" in result.stderr
