"""compress, eval and run on models that are their own teachers."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import open_bundle
from edgekit.bundle.manifest import TensorRecord
from edgekit.core.settings import CompressSettings
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.loading import IMAGENET, LoadedModel
from edgekit.tasks.generic import imported
from edgekit.tasks.generic.decoder import Hints
from edgekit.tasks.generic.own import OwnLoader
from edgekit.tasks.generic.preprocessing import decoder_of
from edgekit.training.distillation import Distillation
from edgekit.training.job import Job
from edgekit.training.output_errors import errors_by_channel, total_error
from tests.support import networks
from tests.support.trainers import own_trainer


def test_a_segmenter_learns_from_itself_and_is_scored_by_its_masks(edgekit_command, scenes, tmp_path):
    options = ["--data", scenes, "-o", tmp_path / "b", "--input-size", "16x24", "--epochs", 1, "--rate", 3, "--bgr"]
    result = edgekit_command("compress", f"{networks.__file__}:stripes", *options)
    assert "counts as a segmenter, and takes BGR from 0 to 1, stretched to 16x24" in result.stderr
    assert "training should take" in result.stderr
    assert "mean IoU" in result.stdout
    manifest = json.loads((tmp_path / "b" / "manifest.json").read_text())
    assert (manifest["input"]["bgr"], manifest["splits"]["report"]) == (True, {"source": "test", "images": 6})
    assert min(manifest["metrics"]["dense"]["miou"], *manifest["metrics"]["compressed"].values()) > 0.85

    (tmp_path / "own.py").write_text("def classes(outputs, photo):\n    return outputs[0].shape[1] * photo.exists()\n")
    scores = edgekit.eval(tmp_path / "b", data=scenes, score=f"{tmp_path}/own.py:classes").metrics
    assert scores == {key: of | {"score": 3} for key, of in manifest["metrics"].items()}

    photo = scenes / "test" / "images" / "scène 0.jpg"
    (found,) = edgekit.run(tmp_path / "b", photo, output=tmp_path / "out")
    truth = np.asarray(Image.open(scenes / "test" / "masks" / "scène 0.png"))
    assert (np.asarray(Image.open(found.mask)) == truth)[1:].mean() > 0.9

    box = [0, 0, 12, 16, 0.8, 4]
    (found,) = edgekit.run(tmp_path / "b", photo, output=tmp_path / "out", decode=lambda outputs: [box])
    assert (found.label, found.boxes[0].corners) == ("4", (0, 0, 25, 34))
    assert Image.open(found.picture).getpixel((0, 30)) != Image.open(photo).getpixel((0, 30))


def test_export_calibrates_int8_on_photos_that_it_does_not_score(scenes, tmp_path):
    options = {"input_size": 16, "bgr": True, "int8": True, "output": tmp_path / "b"}
    with pytest.raises(edgekit.EdgekitError, match="--int8 needs"):
        export(f"{networks.__file__}:stripes", **options)
    manifest = export(f"{networks.__file__}:stripes", data=scenes / "train", **options).manifest
    assert manifest.splits["report"].images == 12
    assert manifest.metrics["dense_int8"]["miou"] == pytest.approx(manifest.metrics["dense"]["miou"], abs=0.02)
    assert manifest.metrics["dense"]["miou"] > 0.8


def test_a_tflite_file_loses_channels_and_shrinks_its_own_input(bundle, scenes, tmp_path):
    options = {"data": scenes / "train" / "images", "channels": 0.3, "input_scale": 0.5, "epochs": 2}
    narrow = edgekit.compress(str(bundle / "dense.tflite"), output=tmp_path / "b", **options)
    manifest = narrow.manifest
    assert (manifest.method, manifest.input.size) == ("channel", open_bundle(bundle).manifest.input.size)
    assert manifest.input.mean == (0, 0, 0)
    assert manifest.compression.details["inner_size"] < list(manifest.input.size)
    assert narrow.file("model.tflite").stat().st_size < narrow.file("dense.tflite").stat().st_size
    assert manifest.metrics["compressed"]["snr_db"] > 6


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.wide, self.narrow = nn.Embedding(20, 32), nn.Linear(32, 96), nn.Linear(96, 32)
        self.tags = nn.Linear(32, 5)

    def forward(self, ids, mask):
        # Tokens first, as PyTorch's own transformer has them.
        hidden = (self.words(ids) * mask[..., None]).transpose(0, 1)
        return self.tags(hidden + self.narrow(self.wide(hidden).relu())).transpose(0, 1)


def sentences(count):
    torch.manual_seed(0)
    return Tagger().eval(), torch.randint(20, (count, 8)), torch.rand(count, 8).round()


def test_an_onnx_file_is_compressed_on_arrays_with_no_settings(tmp_path):
    model, ids, mask = sentences(40)
    torch.onnx.export(model, (ids[:1], mask[:1]), tmp_path / "m.onnx", input_names=["ids", "mask"])
    np.savez(tmp_path / "in.npz", mask=mask.double(), ids=ids.int())
    bundle = edgekit.compress(str(tmp_path / "m.onnx"), data=tmp_path / "in.npz", output=tmp_path / "b", epochs=1)
    manifest = bundle.manifest
    assert manifest.compression.sparsity == pytest.approx(0.65, abs=1e-3)
    assert (manifest.splits["train"].images, manifest.splits["report"].images) == (36, 4)
    assert manifest.metrics["compressed"]["snr_db"] > 25
    assert edgekit.eval(bundle.folder, data=tmp_path / "in.npz").metrics == manifest.metrics


def test_linear_layers_are_solved_for_their_outputs(tmp_path):
    model, *inputs = sentences(64)
    settings = CompressSettings(sparsity=0.7, epochs=0)
    trainer = own_trainer(tmp_path, inputs, settings)
    pruning = PatternPruning(model, tuple(tensor[:1] for tensor in inputs), settings)
    solved, compression = pruning.compress(model, trainer)
    errors = [(pruned(*inputs) - model(*inputs)).norm() for pruned in (solved, pruning.projected(model))]
    assert list(compression.layers) == ["wide", "narrow"]
    assert errors[0] < errors[1] / 3


class Pooled(Tagger):
    def forward(self, ids, mask):
        return (super().forward(ids, torch.ones_like(mask)) * mask[..., None]).sum(1)


def test_padding_does_not_outweigh_the_tokens(tmp_path, monkeypatch):
    torch.manual_seed(0)
    model, mask = Pooled().eval(), (torch.arange(8) < 2).float().expand(64, 8)
    # The padding has many kinds of tokens, and the text has few.
    inputs, settings = (
        (torch.where(mask > 0, *(torch.randint(of, (64, 8)) for of in (8, 20))), mask),
        CompressSettings(sparsity=0.9, epochs=0),
    )

    def error():
        pruning = PatternPruning(model, tuple(tensor[:1] for tensor in inputs), settings)
        solved = pruning.compress(model, own_trainer(tmp_path, inputs, settings))[0]
        return (solved(*inputs) - model(*inputs)).norm()

    weighted = error()
    monkeypatch.setattr("edgekit.training.padding.UNUSED_WEIGHT", 1.0)
    assert weighted < 0.7 * error()


def test_prune_needs_no_loss_and_writes_int8(tmp_path):
    model, ids, mask = sentences(64)
    loader = [((ids[start : start + 8], mask[start : start + 8]),) for start in range(0, 64, 8)]

    def error(pruned):
        return (pruned(ids, mask) - model(ids, mask)).norm() / model(ids, mask).norm()

    bundle = edgekit.prune(model, loader, metric=error, int8=True, output=tmp_path / "b")
    assert (bundle.manifest.compression.block, bundle.manifest.metrics["compressed"]["metric"] < 0.05) == (4, True)
    sample = bundle.sample()
    np.testing.assert_allclose(sample["model.int8.tflite"], sample["model.tflite"], atol=0.1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("stripes", ["--input-scale", 0.5], "outputs keep their shape"),
        ("stripes", ["--dense-epochs", 2], "--dense-epochs is for a classifier"),
        ("stripes", ["--score", "nowhere.py:f"], "nowhere.py does not exist"),
        ("stripes", ["--ignore-label", 7], "has the label 255"),
        ("Labelling", [], "none of its outputs has a gradient"),
    ],
)
def test_bad_input_is_refused_before_any_work(edgekit_command, scenes, tmp_path, model, options, message):
    options = ["--data", scenes, "-o", tmp_path / "b", "--input-size", 16, *options]
    result = edgekit_command("compress", f"{networks.__file__}:{model}", *options)
    assert (result.exit_code, message in result.stderr.splitlines()[-1]) == (1, True)
    assert "exported" not in result.stderr


class Placed(Tagger):
    """As in a Conformer, one layer reads the positions, which are the same for the whole batch."""

    def __init__(self):
        super().__init__()
        self.places, self.place = nn.Parameter(torch.randn(1, 8, 32)), nn.Linear(32, 32)

    def forward(self, ids, mask):
        return self.tags(self.narrow(self.wide(self.words(ids) + self.place(self.places)).relu()))


def test_a_layer_whose_input_has_no_batch_is_pruned(tmp_path):
    (_, *inputs), model, settings = sentences(16), Placed().eval(), CompressSettings(sparsity=0.5, epochs=0)
    pruning = PatternPruning(model, tuple(tensor[:1] for tensor in inputs), settings)
    solved, compression = pruning.compress(model, own_trainer(tmp_path, inputs, settings))
    assert "place" in compression.layers
    assert (solved.place(model.places) - model.place(model.places)).norm() < 0.05 * model.place(model.places).norm()


def test_a_linear_layer_that_does_more_is_left_dense():
    class Adapted(nn.Linear):
        def forward(self, hidden):
            return super().forward(hidden) + hidden[..., :1]

    model, ids, mask = sentences(1)
    model.wide = Adapted(32, 96)
    choice = PatternPruning(model, (ids, mask), CompressSettings(sparsity=0.5)).choice
    assert (list(choice.pointwise), list(choice.skipped)) == (["narrow"], ["wide", "tags"])


def test_a_frozen_model_can_learn_from_itself(tmp_path):
    model, *inputs = sentences(8)
    job = Job("", None, tmp_path, tmp_path / "b", CompressSettings(), False)
    dense = OwnLoader(job, model.requires_grad_(False), [(inputs,)], None, None).dense
    assert own_trainer(tmp_path, inputs, job.settings).epoch_seconds(dense) == 0
    assert not any(tensor.requires_grad for tensor in model.parameters())


def test_the_student_gets_the_inputs_that_the_teacher_changed_in_place():
    model = nn.Linear(4, 4)
    model.register_forward_pre_hook(lambda module, args: args[0].sub_(0.5))
    assert Distillation(model, model, []).alone(torch.rand(2, 4)) == 0


@pytest.mark.parametrize("classes", [1, 3, 20, 80])
def test_boxes_in_pixels_do_not_outweigh_a_few_scores(classes):
    torch.manual_seed(0)
    taught = torch.cat([torch.rand(2, 4, 300) * 640, torch.rand(2, classes, 300) ** 9], 1)
    blind = torch.cat([taught[:, :4], taught[:, 4:] * 0], 1)
    assert total_error(errors_by_channel, blind, taught) > 0.1


@pytest.mark.parametrize(
    ("tail", "mean", "stretch"),
    [(nn.Conv2d(3, 5, 1), 0.485, True), (nn.Conv2d(3, 3, 1), 0.485, False), (nn.Flatten(), 0.485, False)],
)
def test_export_without_data_keeps_the_normalisation_and_resizes_as_is_usual(
    monkeypatch, tmp_path, tail, mean, stretch
):
    monkeypatch.setattr(imported, "write_model_files", lambda *args: None)
    monkeypatch.setattr(imported, "describe_files", lambda folder, spec: spec)
    monkeypatch.setattr(Job, "load", lambda job, model: LoadedModel(tail, IMAGENET, True, is_spec_guessed=True))
    spec = imported._from_pytorch(Job("", None, tmp_path, tmp_path, CompressSettings(), False), tmp_path, None, [])
    assert (spec.mean[0], spec.stretch) == (mean, stretch)


def test_a_tflite_detector_is_letterboxed(monkeypatch, tmp_path):
    image, boxes = (TensorRecord(name="", shape=of, dtype="float32") for of in ([1, 32, 32, 3], [1, 84, 21]))
    manifest = SimpleNamespace(tensors=SimpleNamespace(inputs=[image], outputs=[boxes]), original=True)
    monkeypatch.setattr(imported, "import_tflite", lambda *args: manifest)
    monkeypatch.setattr(imported, "_completed", lambda manifest, spec: spec)
    (source := tmp_path / "m.tflite").touch()
    job = Job("", None, tmp_path, tmp_path, CompressSettings(), False)
    assert imported._from_tflite(job, source, tmp_path, None).letterbox


def test_a_bundle_keeps_its_own_way_to_resize(tmp_path):
    loaded = LoadedModel(nn.Conv2d(3, 5, 1), IMAGENET.model_copy(update={"letterbox": True}), True)
    job = Job("", None, tmp_path, tmp_path, CompressSettings(), False)
    assert decoder_of(job, loaded, Hints()).spec == loaded.spec
