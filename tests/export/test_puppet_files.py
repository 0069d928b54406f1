import numpy as np
import onnx
import pytest
import torch

from edgekit.bundle.graph import read_graph
from edgekit.bundle.litert import open_interpreter
from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host
from edgekit.models.layout import to_channel_first
from edgekit.tasks.puppet.complexity import Entropy, Judge
from edgekit.tasks.puppet.export import torch_scores, write_puppet
from edgekit.tasks.puppet.running import PuppetModel
from tests.support.puppets import SPEC, random_puppet


def image_of(spread):
    return ((np.random.default_rng(0).integers(spread, size=(1, 16, 16, 3)) / 255 - 0.5) / 0.25).astype(np.float32)


def export(model, folder):
    """Returns an image of each level."""
    judge, samples = Judge(Entropy(SPEC.size), SPEC), [image_of(spread) for spread in (2, 16, 256)[: len(model.levels)]]
    complexities = judge.complexities(to_channel_first(torch.from_numpy(np.concatenate(samples))))
    judge.thresholds = (complexities[1:] + complexities[:-1]) / 2
    write_puppet(model, judge, samples, folder)
    return samples


@pytest.mark.parametrize(
    ("backbone", "levels", "stored", "rank"), [("alexnet", 2, 2, 0), ("vgg", 1, 3, 10), ("resnet", 2, 0, 0)]
)
def test_every_backbone_runs_in_the_runner(backbone, levels, stored, rank, tmp_path):
    model = random_puppet(backbone=backbone, levels=levels, width=40, stored_layers=stored, rank=rank)
    samples = export(model, tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    with Host().start_litert(tmp_path / "model.tflite", 2, {}, level="auto") as engine:
        for network, sample in enumerate(samples):
            assert relative_error(engine.run(sample), torch_scores(model, network, sample)) < 1e-4
    generate = open_interpreter(tmp_path / "model.tflite").get_signature_runner("generate")
    for level in range(1, levels + 1):
        whole = generate(level=np.array([level], np.int32))
        in_pieces = PuppetModel(tmp_path / "model.tflite").generate(level)
        assert whole["model"].tobytes()[: whole["size"].item()] == in_pieces


def test_the_widest_generator_takes_little_room_and_memory(tmp_path):
    model = random_puppet(width=512, stored_layers=2)
    samples = export(model, tmp_path)
    assert all(268_800 * 2 < (tmp_path / name).stat().st_size < 1.1e6 for name in ("model.tflite", "model.onnx"))

    (tmp_path / "generated.tflite").write_bytes(PuppetModel(tmp_path / "model.tflite").generate(2))
    convolutions = [node for node in read_graph(tmp_path / "generated.tflite").nodes.values() if node.weights][:-1]
    assert [node.weights for node in convolutions] == [kernel.numel() for kernel in model.kernels(1)]
    peaks = []
    for name, level in {"model.tflite": "2", "generated.tflite": None}.items():
        with Host().start_litert(tmp_path / name, 1, {}, level=level) as engine:
            engine.run(samples[1])
            peaks.append(engine.costs()["peak_memory_bytes"])
    assert peaks[0] < 1.5 * peaks[1]
    # The main graph alone, as an app that knows nothing of levels would run it.
    with Host().start_litert(tmp_path / "model.tflite", 1, {}) as engine:
        for network in (2, 0, 1, 0):
            assert relative_error(engine.run(samples[network]), torch_scores(model, network, samples[network])) < 1e-4
