import zipfile

import onnx
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from edgekit.bundle.litert import LiteModel
from edgekit.core.errors import EdgekitError
from edgekit.models.loading import load_model
from edgekit.tasks.classification.checks import check_trainable
from tests.support import networks
from tests.support.exports import write_tflite


class Leaves:
    """Leaves a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def save_pt2(model, image, path, **options):
    torch.export.save(torch.export.export(model, (image,), **options), path)


def save_any_batch(model, image, path):
    save_pt2(model, torch.cat([image, image]), path, dynamic_shapes=[{0: torch.export.Dim.AUTO}])


def save_onnx(model, image, path):
    torch.onnx.export(model, (image,), path, verbose=False)


def save_traced_onnx(model, image, path):
    torch.onnx.export(model, (image,), path, dynamo=False, input_names=["x"], dynamic_axes={"x": [0]})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("save", "name"),
    [(save_pt2, "m.pt2"), (save_any_batch, "m.pt2"), (save_onnx, "m.onnx"), (save_traced_onnx, "m.ONNX")],
)
@pytest.mark.parametrize(("make", "shape"), [(networks.pretrained, (3, 16, 24)), (networks.Tutorial, (1, 32, 32))])
def test_a_file_becomes_a_model_with_layers_that_trains_on_batches(tmp_path, save, name, make, shape):
    original, images = make().eval(), torch.randn(3, *shape)
    save(original, images[:1], tmp_path / name)
    loaded = load_model(str(tmp_path / name), None)
    torch.testing.assert_close(loaded.module(images), original(images), atol=1e-5, rtol=1e-4)
    assert (loaded.spec.channels, *loaded.spec.size) == shape
    assert loaded.is_trained
    convolutions = [
        {name for name, layer in model.named_modules() if isinstance(layer, nn.Conv2d)}
        for model in (loaded.module, original)
    ]
    assert convolutions[0] == convolutions[1]
    check_trainable(loaded.module, images[:1], 4, from_scratch=False)


class ChannelLast(nn.Sequential):
    def forward(self, images):
        return super().forward(images.permute(0, 3, 1, 2)).reshape(len(images), -1)


def test_a_channel_last_onnx_file_with_a_reshape_and_a_batch_of_minus_one_exports(tmp_path):
    model, image = ChannelLast(nn.Conv2d(3, 4, 3)).eval(), torch.randn(1, 6, 8, 3)
    save_onnx(model, image, tmp_path / "m.onnx")
    saved = onnx.load(tmp_path / "m.onnx")
    saved.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    onnx.save(saved, tmp_path / "m.onnx")
    loaded = load_model(str(tmp_path / "m.onnx"), None)
    assert (loaded.spec.channels, *loaded.spec.size) == (3, 6, 8)
    write_tflite(loaded.module, image.numpy(), tmp_path / "m.tflite")
    torch.testing.assert_close(torch.from_numpy(LiteModel(tmp_path / "m.tflite")(image.numpy())), model(image))


@pytest.mark.parametrize("size", [(12, 16), (7, 7)])
def test_a_file_is_not_given_a_size_that_it_cannot_take(tmp_path, size):
    save_pt2(ChannelLast(nn.Conv2d(3, 4, 1)), torch.zeros(1, 6, 8, 3), tmp_path / "m.pt2")
    with pytest.raises(EdgekitError, match="takes only images of 6x8"):
        load_model(str(tmp_path / "m.pt2"), None, size=size)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("trust_pickle", [False, True])
def test_torchscript_is_named(tmp_path, trust_pickle):
    torch.jit.trace(nn.Linear(2, 2), torch.zeros(2)).save(tmp_path / "m.pt")
    with pytest.raises(EdgekitError, match="is TorchScript"):
        load_model(str(tmp_path / "m.pt"), None, trust_pickle)


def test_a_bundle_is_a_model(bundle):
    loaded = load_model(str(bundle), None)
    assert (loaded.spec.size, loaded.spec.std) == ((24, 24), (0.25,) * 3)
    assert loaded.module(torch.zeros(2, 3, 24, 24)).shape == (2, 3)


def test_a_pickled_module_needs_the_flag_and_keeps_its_zeros(tmp_path):
    model = networks.pretrained()
    prune.l1_unstructured(model.stem, "weight", 0.5)
    torch.save(model, tmp_path / "whole.pt")
    with pytest.raises(EdgekitError, match="--trust-pickle"):
        load_model(str(tmp_path / "whole.pt"), None)
    stem = load_model(str(tmp_path / "whole.pt"), None, trust_pickle=True).module.stem
    assert torch.equal(stem.get_parameter("weight"), model.stem.weight)


def test_nothing_is_unpickled_out_of_a_pt2_or_a_checkpoint(tmp_path):
    torch.save(Leaves(tmp_path / "ran"), tmp_path / "bad.pt")
    save_pt2(networks.linear(), torch.zeros(1, 3, 4, 4), tmp_path / "good.pt2")
    with zipfile.ZipFile(tmp_path / "good.pt2") as good, zipfile.ZipFile(tmp_path / "bad.pt2", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, (tmp_path / "bad.pt").read_bytes() if "sample_inputs" in name else good.read(name))
    for source, weights in [(tmp_path / "bad.pt2", None), (tmp_path / "bad.pt", None), ("digits-cnn", "bad.pt")]:
        with pytest.raises(EdgekitError, match="--trust-pickle"):
            load_model(str(source), weights and tmp_path / weights)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["m.pt2", "m.onnx", "m.pt", "m.safetensors"])
@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_holds_no_model_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(EdgekitError, match=name):
        load_model(str(tmp_path / name), None)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(EdgekitError, match="larger than 2 GB"):
        load_model(str(tmp_path / "m.onnx"), None)


class BatchSecond(nn.Module):
    def forward(self, rows):
        return rows.transpose(0, 1).reshape(1, 3, 4).cumsum(1)


def test_a_pt2_file_never_mixes_the_images_of_a_batch(tmp_path):
    rows = torch.randn(2, 3, 4)
    save_pt2(BatchSecond(), rows[:1], tmp_path / "m.pt2")
    module = load_model(str(tmp_path / "m.pt2"), None).module
    torch.testing.assert_close(module(rows[:1]), rows[:1].cumsum(1))
    with pytest.raises(RuntimeError):
        module(rows)
