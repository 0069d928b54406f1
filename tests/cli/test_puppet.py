import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.core.errors import EdgekitError
from edgekit.data.images import load_input
from edgekit.deployment.devices.host import Host
from edgekit.deployment.report.schema import Report
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.bundles import load_puppet
from edgekit.tasks.puppet.complexity import Entropy, Judge
from edgekit.tasks.puppet.export import torch_scores
from edgekit.tasks.puppet.running import PuppetModel
from tests.support import puppets
from tests.support.interrupting import interrupted_at

TRAIN = ["compress", "puppet-cnn", "--method", "puppet", "--width", 16, "--batch-size", 16]


def test_the_manifest_gives_what_the_files_score(puppet, data):
    manifest, levels = puppet.manifest, puppet.manifest.puppet.levels
    assert min(scores["top1"] for scores in manifest.metrics.values()) > 0.85
    assert edgekit.eval(puppet.folder, data=data).metrics == manifest.metrics
    assert [level.depth for level in levels] == [4, 5, 6]
    chosen = [prediction.level for prediction in edgekit.run(puppet.folder, sorted(data.glob("val/*/*.png")))]
    assert [level.images for level in levels] == [chosen.count(level.id) for level in levels]
    assert manifest.puppet.generator_parameters < manifest.puppet.stored_parameters
    assert 2 * manifest.puppet.stored_parameters < puppet.file("model.tflite").stat().st_size


def test_the_runner_agrees_with_pytorch_even_on_odd_images(puppet, data, tmp_path):
    spec, model = puppet.manifest.input, load_puppet(puppet)
    judge = Judge(Entropy(spec.size), spec)
    judge.thresholds = torch.tensor([level.above for level in puppet.manifest.puppet.levels[1:]])
    noise = np.random.default_rng(0).integers(256, size=(*spec.size, 3))
    for name, pixels in {"black": 0 * noise, "flat": 0 * noise + 77, "white": 0 * noise + 255, "noise": noise}.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    seen = set()
    with Host().start_litert(puppet.file("model.tflite"), 1, {}, level="auto") as engine:
        for path in [*tmp_path.iterdir(), *data.glob("val/*/*.png")]:
            image = load_input(path, spec)[None]
            level, scores = judge(to_channel_first(torch.from_numpy(image)))["level"].item(), engine.run(image)
            assert engine.level() == level
            assert np.abs(scores - torch_scores(model, level - 1, image)).max() < 1e-3
            seen.add(level)
    assert seen == {1, 2, 3}
    odd = edgekit.run(puppet.folder, list(tmp_path.iterdir()))
    assert np.isfinite([(prediction.probability, prediction.complexity) for prediction in odd]).all()


def test_the_runner_refuses_what_it_cannot_run(puppet, bundle):
    for file, level, message in [
        (bundle / "model.tflite", "auto", "signature 'complexity'"),
        (puppet.file("model.tflite"), "99", "the level is 99"),
    ]:
        with pytest.raises(EdgekitError, match=message), Host().start_litert(file, 1, None, level=level) as engine:
            engine.run(puppet.sample()["input"])


def test_run_generates_each_level_once(edgekit_command, puppet, data, monkeypatch):
    generate, generated, photos = PuppetModel.generate, [], sorted(data.glob("val/*/*.png"))
    monkeypatch.setattr(PuppetModel, "generate", lambda model, level: generated.append(level) or generate(model, level))
    edgekit.run(puppet.folder, photos)
    assert sorted(generated) == [1, 2, 3]
    assert edgekit_command("run", puppet.folder, photos[0], "--point", 3).stdout.endswith(", at level 3\n")


def test_the_manuals_code_keeps_a_level_on_disk(puppet, tmp_path):
    page, names = (Path(__file__).parents[2] / "docs" / "puppet.md").read_text(encoding="utf-8"), {}
    exec(page.split("```python")[1].split("```")[0], names)
    names["write_level"](str(puppet.file("model.tflite")), 3, tmp_path / "level.tflite")
    assert (tmp_path / "level.tflite").read_bytes() == PuppetModel(puppet.file("model.tflite")).generate(3)


def test_a_baked_level_is_a_bundle_like_any_other(edgekit_command, puppet, data, tmp_path):
    level, baked = puppet.manifest.puppet.levels[0], tmp_path / "baked"
    assert "ordinary CNN of 4 layers" in edgekit_command("export", puppet.folder, "--point", 1, "-o", baked).stdout
    assert edgekit.eval(baked, data=data).metrics["compressed"] == level.metrics["baked"]
    assert 2 * sum(layer.dense_multiply_adds for layer in edgekit.inspect(baked).layers) == level.flops
    photo = data / "val" / "red" / "0.png"
    generated = edgekit.run(puppet.folder, photo, point="1")[0]
    assert edgekit.run(baked, photo)[0].probability == pytest.approx(generated.probability, abs=1e-4)
    report = edgekit.deploy(baked, device="host", profile="quick", output=tmp_path / "report")
    assert (report.skipped, report.levels) == ([], [])


def test_inspect_shows_the_middle_level_or_the_bare_file(puppet):
    layers = edgekit.inspect(puppet.folder).layers
    assert 2 * sum(layer.dense_multiply_adds for layer in layers) == puppet.manifest.puppet.levels[1].flops
    assert edgekit.inspect(puppet.file("model.tflite")).layers[-1].op == "IF"


def test_deploy_times_each_stage_of_each_level(edgekit_command, puppet, tmp_path):
    result = edgekit_command("deploy", puppet.folder, "--device", "host", "--profile", "quick", "-o", tmp_path)
    report = Report.model_validate_json((tmp_path / "report.json").read_bytes())
    assert ([level.depth for level in report.levels], report.skipped) == ([4, 5, 6], [])
    for level in report.levels:
        assert min(level.cached.complexity_ms, level.cached.backbone_ms, level.conventional.median_ms) > 0
        assert level.cached.generation_ms < level.first.generation_ms < level.first.total_ms
        assert min(level.peak_memory_bytes, level.conventional.peak_memory_bytes) > 0
    ours, dense = ({layer.name: layer for layer in engine.layers} for engine in report.engines[:2])
    assert ours.keys() - dense.keys() == {"(complexity)"}
    assert ours["conv4_2"].kernel == "xnnpack"
    for text in (result.stdout, (tmp_path / "report.html").read_text()):
        assert "saves storage, and not time" in text
        assert "conventional, first" in text


def test_a_users_complexity_function_ships_in_the_file(edgekit_command, data, tmp_path):
    options = ["--complexity", f"{puppets.__file__}:Redness", "--levels", 2, "--epochs", 0, "--no-adapt-parameters"]
    result = edgekit_command(*TRAIN, "--data", data, *options, "-o", tmp_path / "own", "--json")
    assert json.loads(result.stdout)["settings"]["complexity"] == "puppets.py:Redness"
    predictions = sorted(edgekit.run(tmp_path / "own", sorted(data.glob("val/*/*.png"))), key=lambda p: p.complexity)
    assert (predictions[0].level, predictions[-1].level) == (1, 2)
    assert predictions[-1].complexity == pytest.approx((200 - 280 / 3) / 255, abs=0.05)


def test_mistakes_get_one_message(edgekit_command, puppet, data, tmp_path):
    out = ["-o", tmp_path / "out"]
    train = [*TRAIN, "--data", data, *out]
    own = [*train, "--complexity"]
    for status, message, *command in [
        (1, "there are 1, 2, 3", "export", puppet.folder, "--point", 0, *out),
        (1, "is for mixtures", "export", puppet.folder, "--max-flops", 1e9, *out),
        (1, "replace the whole Puppet-CNN", "export", puppet.folder, "--point", 1, "-o", puppet.folder),
        (1, "nothing to tune", "tune", puppet.folder, "--device", "host", *out),
        (2, "only with each other", *train, "--method", "pattern"),
        (2, "--int8 does not apply", *train, "--int8"),
        (2, "--scales is for --method mixture", *train, "--scales", 2),
        (2, "--levels is for --method puppet", "compress", "cnmm", "--method", "mixture", *train[4:], "--levels", 2),
        (2, "multiple of 8", *train, "--width", 20),
        (2, "has a fixed depth", *train, "--backbone", "vgg", "--depth", 6),
        (2, "at least 6", *train, "--levels", 5, "--depth", 5),
        (1, "one of the first level's 4 layers", *train, "--stored-layers", 4),
        (1, "multiple of 16", *train, "--backbone", "vgg", "--input-size", 24),
        (1, "expected FILE.py:FUNCTION", *own, "entropy2"),
        (1, "not a float", *own, f"{puppets.__file__}:one_number"),
        (1, "not finite", *own, f"{puppets.__file__}:infinite"),
        (1, "lower --levels", *own, f"{puppets.__file__}:always_the_same"),
        (1, "cannot be exported to TFLite", *own, f"{puppets.__file__}:through_numpy"),
    ]:
        result = edgekit_command(*command)
        assert (result.exit_code, message in result.stderr.splitlines()[-1]) == (status, True), command
    with pytest.raises(EdgekitError, match="width"):
        edgekit.compress("puppet-cnn", method="puppet", data=data, output=tmp_path / "out", width="wide")
    assert not list(tmp_path.iterdir())


def test_a_resumed_run_gives_the_same_puppet(edgekit_command, data, tmp_path):
    command = [*TRAIN, "--data", data, "--epochs", 3, "-o"]
    assert "stored parameters" in edgekit_command(*command, tmp_path / "unbroken").stdout
    for stop, resumed in {"puppet 3/3": [], "conventional 2/3": ["--resume"]}.items():
        with interrupted_at(stop):
            assert edgekit_command(*command, tmp_path / "resumed", *resumed).exit_code == 1
    assert "resumed after epoch 1" in edgekit_command(*command, tmp_path / "resumed", "--resume").stderr
    assert open_bundle(tmp_path / "resumed").manifest.files == open_bundle(tmp_path / "unbroken").manifest.files


def test_a_run_that_began_with_no_stored_layers_and_no_rank_goes_on_so(edgekit_command, data, tmp_path, monkeypatch):
    command = [*TRAIN, "--data", data, "--epochs", 1, "--levels", 1, "-o", tmp_path / "old"]
    with monkeypatch.context() as patch:
        patch.setattr("edgekit.tasks.puppet.compress.export_and_score", Mock(side_effect=KeyboardInterrupt))
        assert edgekit_command(*command, "--stored-layers", 0, "--rank", 0).exit_code == 1
    path = tmp_path / "old.checkpoints" / "run.json"
    run = json.loads(path.read_bytes())
    del run["stored_layers"], run["rank"], run["dropout"]
    path.write_text(json.dumps(run))
    assert "resumed after epoch 1" in edgekit_command(*command, "--resume").stderr
    model = load_puppet(open_bundle(tmp_path / "old"))
    assert (len(model.stored), model.rank) == (0, 0)
