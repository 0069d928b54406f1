"""Runs each benchmark once on a tiny model and tiny data, so that none rots. Their figures mean nothing here."""

import importlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from onnx import TensorProto, helper
from torch import nn

import edgekit
from edgekit.deployment.bench import profile
from edgekit.models.builtin import vgg
from edgekit.models.loading import load_model
from tests.support import captions, networks
from tests.support.gpus import require_pocl
from tests.support.images import COLOURS, write_colour_classes

FOLDER = Path(__file__).parents[1] / "benchmarks"
TINY = f"{networks.__file__}:pretrained"
UNTRAINED = ["--epochs", "0", "--dense-epochs", "0"]


@pytest.fixture
def load(monkeypatch):
    """Imports a benchmark, and replaces the given globals."""
    briefly, read = {"rounds": 5, "turn_ms": 1.0, "warm_up_runs": 1, "most_repeats": 0}, profile.read_toml
    monkeypatch.setattr(profile, "read_toml", lambda *arguments: read(*arguments) | briefly)
    monkeypatch.syspath_prepend(FOLDER)

    def with_globals(name, /, **changes):
        module = importlib.import_module(name)
        for key, value in changes.items():
            monkeypatch.setattr(module, key, value)
        return module

    return with_globals


@pytest.fixture(scope="module")
def cifar(tmp_path_factory):
    root = tmp_path_factory.mktemp("cifar")
    for seed, (split, count) in enumerate({"train": 12, "test": 4}.items()):
        write_colour_classes(root / split, count, seed=seed)
    return root


@pytest.fixture
def tiny_paper_split(load):
    load("paper_split", TRAIN_PER_CLASS=8, VALIDATION_PER_CLASS=4)


@pytest.fixture
def in_this_process(load, edgekit_command):
    """A new process would import PyTorch again."""
    load("compress_any", subprocess=SimpleNamespace(call=lambda command: edgekit_command(*command[3:]).exit_code))


@pytest.fixture
def tiny_workload(load, made_once, monkeypatch):
    """The folder in which it stands in for VGG-16."""
    workloads = load("workloads")
    tiny = replace(workloads.WORKLOADS["vgg16"], source=partial(vgg, [(16, 32)]), side=16)
    monkeypatch.setitem(workloads.WORKLOADS, "vgg16", tiny)
    return made_once("workloads", partial(workloads.bundle_of, "vgg16"))


def output_of(module, *arguments):
    result = CliRunner().invoke(module.main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def one_thread(workers, context):
    return ThreadPoolExecutor(1)


def test_every_benchmark_is_here():
    commands = {path.stem for path in FOLDER.glob("*.py") if "__main__" in path.read_text(encoding="utf-8")}
    # peers.py is the process that speed.py starts.
    assert commands - {name.removeprefix("test_") for name in globals()} == {"peers"}


def test_alternatives(load, in_this_process, bundle, tmp_path):
    (tmp_path / "zeros").symlink_to(bundle)
    output_of(load("alternatives", RUNS={"zeros": []}), tmp_path, tmp_path, tmp_path / "plot.svg")
    assert "<svg" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


def test_arm_estimate(load):
    """Its prices need a newer LLVM than CI has. tests/bench/test_loop_counts.py runs its counting."""
    result = CliRunner().invoke(load("arm_estimate").main, [])
    assert (result.exit_code, "either FOLDER" in result.stderr) == (2, True)


def test_block_accuracy(load, cifar):
    module = load("block_accuracy", load_model=lambda *_: replace(load_model(TINY, None), module=pointwise_network()))
    assert "blocks-of-4-reordered" in output_of(module, cifar, "--input-size", 32, "--row", "blocks-of-4-reordered")


def pointwise_network():
    convolutions = nn.Conv2d(3, 32, 3, 4), nn.ReLU(), nn.Conv2d(32, 32, 1), nn.ReLU()
    return nn.Sequential(*convolutions, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(COLOURS)))


def test_caption_methods(load, caption_data, tmp_path):
    module = load("caption_methods")
    paper = module.PAPER.model_copy(update={"encoder": f"{captions.__file__}:encoder", "hidden_size": 16})
    rows = [module.Row("lstm", "gates", 0.5)]
    load("caption_methods", PAPER=paper, SIDE=16, ROWS=rows, LEARNING_RATES=[0.1], ProcessPoolExecutor=one_thread)
    assert "LSTM, gates 50.0%" in output_of(module, caption_data, tmp_path, "--dense-epochs", 60, "--epochs", 1)


def test_compress_any(load, in_this_process, cifar, tmp_path, monkeypatch):
    module, (models, name) = load("compress_any"), (Path(networks.__file__).parent, Path(TINY).name)
    monkeypatch.setitem(module.RUNS, "rlfn", (name, cifar.name, ["--input-size", "16", *UNTRAINED]))
    assert "minutes" in output_of(module, "rlfn", cifar.parent, models, tmp_path / "tiny")
    assert (tmp_path / "tiny-report" / "report.json").exists()


def test_compress_captioner(load, captioner, caption_data, tmp_path, monkeypatch):
    encoder = captions.encoder()
    encoder.num_features = 32
    module = load("compress_captioner", timm=SimpleNamespace(create_model=lambda *_, **__: encoder), COMPARED_IMAGES=3)
    # Another captioner would take as long as all the rest.
    monkeypatch.setattr(edgekit, "compress", create_autospec(edgekit.compress, return_value=captioner))
    assert "equal to PyTorch's: 3 of 3" in output_of(module, caption_data, tmp_path / "bundle")


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(9, 64), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
        self.head = nn.Linear(64, 2)

    def forward(self, ids, mask):
        return self.head((self.layers(ids) * mask[..., None]).mean(1))


def test_compress_distilbert(load, tmp_path):
    def tokenise(sentences, max_length, **options):
        ids = torch.randint(9, (len(sentences), max_length))
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    for name in ("train", "dev"):
        (tmp_path / f"{name}.tsv").write_text("sentence\tlabel\n" + "fine\t1\npoor\t0\n" * 8)
    tokeniser = SimpleNamespace(from_pretrained=lambda name: tokenise)
    module = load("compress_distilbert", AutoTokenizer=tokeniser, DistilBert=Words, TOKENS=8, TRAINING_SENTENCES=16)
    assert "'compressed'" in output_of(module, tmp_path, tmp_path / "bundle", "--no-deploy")


def test_compress_mixture(load, cifar, tmp_path):
    load("small_cnn", CLASSES=len(COLOURS))
    module = load("compress_mixture", SHARES_OF_FLOPS=[1])
    printed = output_of(module, cifar, tmp_path, "--epochs", 1, "--width", 8, "--depth", 1)
    assert re.search(r"\| p1 .*a small CNN: ", printed, re.DOTALL)


def test_compress_puppet(load, tiny_paper_split, cifar, tmp_path):
    printed = output_of(load("compress_puppet"), cifar, tmp_path, "--epochs", 1, "--width", 32)
    assert re.search(r"level on 12 of 12 images.*in int8, the conventional CNN has", printed, re.DOTALL)


def test_decoder_step(load):
    module = load(
        "decoder_step",
        WORDS=50,
        CHANNELS=8,
        HIDDEN=32,
        SPARSITIES=[0.9],
        os=SimpleNamespace(sched_setaffinity=lambda *_: None, sched_getaffinity=lambda _: {0}),
    )
    assert "90.0%" in output_of(module, "--beam", 1, "--rounds", 5)


def test_delegate_agreement(load, bundle):
    assert float(re.search(r"at most (\S+),", output_of(load("delegate_agreement"), bundle))[1]) < 1e-4


def test_deploy_speed(load, bundle):
    assert "Sum of layers over total: edgekit" in output_of(load("deploy_speed"), bundle)


def test_gpu_speed(load, tiny_workload, monkeypatch):
    require_pocl(monkeypatch)
    # CLBlast is not among CI's packages.
    assert "VGG-16" in output_of(load("gpu_speed", clblast_vgg16_ms=lambda side: 0), tiny_workload, "--rounds", 5)


def test_mixture_rules(load, cifar, tmp_path):
    module = load("mixture_rules", SHAPE={"depth": 1, "scales": 2})
    assert output_of(module, cifar, tmp_path, "--epochs", 1, "--width", 8).count("true best") == 2


def test_onnx_nodes(load, monkeypatch, capsys):
    """Collecting all of ONNX's cases takes long, and tests/models has them."""
    monkeypatch.setattr("sys.argv", ["onnx_nodes.py"])
    relu = helper.make_node("Relu", ["x"], ["y"])
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])] for name in "xy"]
    model = helper.make_model(helper.make_graph([relu], "relu", *ends))
    data = [([np.array([-1, 1], np.float32)], [np.array([0, 1], np.float32)])]
    case = SimpleNamespace(name="test_relu", model=model, data_sets=data, rtol=0, atol=0)
    load("onnx_nodes", collect_testcases=lambda: [case]).main()
    assert capsys.readouterr().out.split()[-5:] == ["edgekit", "1", "1", "0", "0"]


def with_three_classes(stages):
    model = vgg(stages)
    model.fc = nn.Linear(model.fc.in_features, len(COLOURS))
    return model


def test_pattern_libraries(load, cifar, tmp_path):
    small = {"STAGES": [(16, 32)], "SEEDS": (0, 1), "LIBRARIES": {"paper-4": ("paper", 4)}, "ROUNDS": 1}
    module = load("pattern_libraries", ProcessPoolExecutor=one_thread, vgg=with_three_classes, **small)
    assert "paper-4" in output_of(module, cifar, tmp_path, *UNTRAINED)


def test_puppet_ablation(load, tiny_paper_split, cifar, tmp_path):
    printed = output_of(load("puppet_ablation"), cifar, tmp_path, "--width", 8, "--epochs", 1)
    assert printed.count("validation") == len(load("puppet_ablation").VARIANTS)


def test_speed(load, tiny_workload):
    parts = [word for part in ("headline", "int8", "threads", "costs") for word in ("--part", part)]
    printed = output_of(load("speed"), tiny_workload, "--model", "vgg16", "--rounds", 5, *parts)
    assert "times XNNPACK fp32" in printed
