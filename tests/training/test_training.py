import copy
import itertools

import pytest
import torch

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import read_splits
from edgekit.methods.pattern.method import PatternPruning
from edgekit.tasks.classification.baseline import FINE_TUNING_EPOCHS, prepare_dense
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware, best_hardware
from edgekit.training.images import Trainer, Validation
from tests.support import networks
from tests.support.images import COLOURS, write_colour_classes

SPEC = InputSpec(size=(16, 16), mean=(0.5,) * 3, std=(0.25,) * 3)
FP32 = Hardware(torch.device("cpu"), bfloat16=False)


class Stopping(Checkpoints):
    """Interrupts the run just after its nth checkpoint."""

    saves_left = -1

    def save(self, stage, state):
        super().save(stage, state)
        self.saves_left -= 1
        if not self.saves_left:
            raise KeyboardInterrupt


def make_trainer(folder, classes=COLOURS, resume=False, hardware=FP32, **settings):
    if not (folder / "data").exists():
        write_colour_classes(folder / "data", 30, classes)
    checkpoints = Stopping(folder / "checkpoints", settings, resume)
    return Trainer(
        read_splits(folder / "data"), SPEC, hardware, checkpoints, CompressSettings(**{"batch_size": 8} | settings)
    )


def prune(trainer):
    dense = networks.pretrained()
    method = PatternPruning(dense, torch.zeros(1, 3, 16, 16), trainer.settings)
    trainer.hardware.place_model(dense)
    prepare_dense(dense, True, trainer)
    return method.compress(dense, trainer)


@pytest.mark.parametrize("classes", [COLOURS, {"dark": 60, "light": 200}])
def test_a_new_head_learns_the_classes(tmp_path, classes):
    trainer, model = make_trainer(tmp_path, classes), networks.pretrained()
    prepare_dense(model, True, trainer)
    assert model.classifier.out_features == len(classes)
    assert trainer.validate(model, "").top1 == 1


def test_a_model_that_knows_the_classes_is_left_alone_but_not_one_that_mixes_them_up(tmp_path):
    trainer, model = make_trainer(tmp_path), networks.pretrained()
    prepare_dense(model, True, trainer)
    fitted = copy.deepcopy(model.state_dict())
    prepare_dense(model, True, make_trainer(tmp_path))
    torch.testing.assert_close(model.state_dict(), fitted, rtol=0, atol=0)

    model.classifier.weight.data = model.classifier.weight.data.roll(1, 0)
    assert trainer.validate(model, "").top1 < 0.5
    prepare_dense(model, True, make_trainer(tmp_path))
    assert trainer.validate(model, "").top1 == 1


def test_the_baseline_trains_its_norms_and_for_as_long_as_the_pruned_model(tmp_path, monkeypatch):
    stages, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda self, model, stage: stages.append(stage) or fit(self, model, stage))
    scores = itertools.count()
    monkeypatch.setattr(Trainer, "validate", lambda *arguments: Validation(next(scores), 0))
    start = networks.pretrained()
    baseline = prepare_dense(start, True, make_trainer(tmp_path, batch_size=16, dense_epochs=2, epochs=3))
    assert [(stage.name, stage.epochs) for stage in stages] == [("dense fine-tuning", 2), ("baseline", 3)]
    given, tuned, longer = (model.blocks[0].bn1.running_var for model in (networks.pretrained(), start, baseline))
    assert not tuned.equal(given)
    assert not longer.equal(tuned)


def test_training_that_does_harm_is_undone(tmp_path, monkeypatch):
    scores = itertools.count()
    monkeypatch.setattr(Trainer, "validate", lambda *arguments: Validation(0.5, next(scores)))
    baseline = prepare_dense(networks.pretrained(), True, make_trainer(tmp_path, dense_epochs=1, epochs=1))
    assert baseline.stem.weight.equal(networks.pretrained().stem.weight)


def test_a_baseline_that_got_worse_trains_again_at_a_lower_rate(tmp_path, monkeypatch):
    stages, fit, scores = [], Trainer.fit, iter([(0, 9), (2, 5), (2, 5), (1, 6), (2, 5), (1, 4)])
    monkeypatch.setattr(Trainer, "fit", lambda self, model, stage: stages.append(stage) or fit(self, model, stage))
    monkeypatch.setattr(Trainer, "validate", lambda *arguments: Validation(*next(scores)))
    start = networks.pretrained()
    baseline = prepare_dense(start, True, make_trainer(tmp_path, dense_epochs=1, epochs=2))
    _, first, second = stages
    assert second.epochs == 2 and second.learning_rate < first.learning_rate
    assert not baseline.stem.weight.equal(start.stem.weight)


@pytest.mark.parametrize(("library", "patterns"), [("paper", None), ("frequent", 3), ("random", 6)])
def test_pruning_meets_the_rate_with_the_librarys_shapes_and_keeps_the_stem(tmp_path, library, patterns):
    trainer = make_trainer(tmp_path, rate=6, library=library, patterns=patterns, epochs=4)
    model, compression = prune(trainer)
    kernels = torch.cat([model.get_submodule(name).weight.reshape(-1, 9) for name in compression.layers])
    found = {"".join(str(int(tap)) for tap in kernel) for kernel in (kernels != 0).tolist() if any(kernel)}
    assert found == {text.replace("/", "") for text in compression.details["patterns"]}
    assert len(found) == (patterns or 4)
    assert 6 <= kernels.numel() / kernels.count_nonzero() == pytest.approx(compression.rate, rel=1e-6)
    assert compression.whole_model_rate < compression.rate < 6.01
    assert model.stem.weight.all()
    assert trainer.validate(model, "").top1 == 1


def test_training_in_bfloat16_leaves_float32_weights(tmp_path):
    trainer = make_trainer(tmp_path, hardware=Hardware(torch.device("cpu"), bfloat16=True), epochs=1)
    model, _ = prune(trainer)
    assert {tensor.dtype for tensor in model.parameters()} == {torch.float32}
    assert trainer.validate(model, "").top1 == 1


def test_a_run_interrupted_after_every_checkpoint_ends_where_an_unbroken_one_does(tmp_path):
    expected, _ = prune(make_trainer(tmp_path / "unbroken", epochs=7))
    for interruptions in range(30):  # noqa: B007
        trainer = make_trainer(tmp_path / "broken", resume=True, epochs=7)
        trainer.checkpoints.saves_left = 1
        try:
            resumed, _ = prune(trainer)
            break
        except KeyboardInterrupt:
            continue
    assert interruptions == 1 + FINE_TUNING_EPOCHS + 7 + 1 + 7
    torch.testing.assert_close(resumed.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_resuming_with_other_settings_is_refused(tmp_path):
    make_trainer(tmp_path, rate=4).checkpoints.save("stage", {})
    with pytest.raises(EdgekitError, match="rate was 4 and is now 8"):
        make_trainer(tmp_path, resume=True, rate=8)


def test_divergence_is_reported(tmp_path):
    with pytest.raises(EdgekitError, match="diverged"):
        prune(make_trainer(tmp_path, learning_rate=1e12))


def test_a_gpu_is_preferred(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    assert str(best_hardware()) == "cuda, bf16"


@pytest.mark.parametrize(
    ("features", "precision"),
    [
        (["avx2", "sse4a"], "fp32"),
        (["avx512_bf16", "sse4a"], "bf16"),
        (["avx512_bf16"], "fp32"),
        (["avx512_bf16", "amx_bf16"], "bf16"),
    ],
)
def test_a_cpu_trains_in_its_faster_precision(monkeypatch, features, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    assert str(best_hardware()) == f"cpu, {precision}"
