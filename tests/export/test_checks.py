from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from edgekit import EdgekitError
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.export.runners import OnnxRunner, TfliteRunner
from edgekit.export.unseen import unseen_inputs
from edgekit.export.verification import Reference
from tests.support.exports import Branches, Calls, exported


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.up = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Upsample(scale_factor=2)
        self.gain = 1.5

    def forward(self, features):
        return self.up(torch.tanh(self.norm(self.conv(features)).relu_() + features) * self.gain)


class Gives:
    """A file with these outputs."""

    path = Path("model.tflite")

    def __init__(self, *outputs):
        self.outputs = lambda inputs: [output.numpy() for output in outputs]


def test_a_mismatch_names_the_first_layer_that_differs_in_either_format(tmp_path):
    def build():
        torch.manual_seed(0)
        return nn.Sequential(nn.Conv2d(3, 4, 1), Block(), Block(), nn.Flatten(), nn.Linear(1280, 5)).eval()

    image = torch.rand(1, 3, 4, 5)
    exported(build(), tmp_path, image)
    faults = {
        "1.conv (Conv2d)": lambda model: model[1].conv.weight.data.mul_(1.1),
        "2.conv (Conv2d)": lambda model: model[2].conv.bias.data.add_(0.1),
        "1.up (Upsample)": lambda model: setattr(model[1].up, "mode", "bilinear"),
        "the op mul in 2 (Block), after 2.norm": lambda model: setattr(model[2], "gain", 2),
        "4 (Linear)": lambda model: model[4].bias.data.add_(1),
    }
    for file in (TfliteRunner(tmp_path / "dense.tflite"), OnnxRunner(tmp_path / "dense.onnx", ["input"])):
        for layer, spoil in faults.items():
            spoil(model := build())
            with pytest.raises(EdgekitError, match=f"{file.path.name} differs from PyTorch") as refusal:
                Reference(model, [image]).check(file)
            assert str(refusal.value).endswith(f"the first layer that differs is {layer}")


def test_a_value_that_tracing_froze_is_refused(tmp_path):
    def repeat(values, count):
        return values * (1 if torch.compiler.is_exporting() else int(count))

    with pytest.raises(EdgekitError, match=r"tracing did not see.* differs is the op mul in the model"):
        exported(Calls(repeat), tmp_path, torch.rand(1, 8), torch.tensor(1))


def test_unseen_inputs_differ_and_stay_within_what_the_model_takes():
    sample = [torch.tensor([[0, 1, 1, 0]]), torch.ones(1, 4, dtype=torch.bool), torch.tensor(1), torch.zeros(3)]
    alike, wider = unseen_inputs(sample, lambda inputs: inputs[0].max() < 20 and inputs[1].any())
    assert [torch.equal(new, old) for new, old in zip(alike, sample, strict=True)] == [False, True, False, False]
    assert [tensor.dtype for tensor in wider] == [tensor.dtype for tensor in sample]
    assert 1 < wider[0].max() < 20 < wider[2]


def test_rounding_that_a_model_magnifies_passes_and_an_error_does_not():
    values = torch.rand(1, 1000, generator=torch.Generator().manual_seed(0))
    reference = Reference(Calls(lambda given: (given.float() + 10_000) - 10_000), [values])
    assert relative_error(values.numpy(), reference.outputs[0].numpy()) > 4 * FP32_TOLERANCE
    np.testing.assert_array_equal(reference.check(Gives(values))[0], values)
    with pytest.raises(EdgekitError, match="own rounding is 5e-04"):
        reference.check(Gives(values + 0.005))
    with pytest.raises(EdgekitError, match=r"by 2\.0e-04"):
        Reference(nn.Identity(), [values]).check(Gives(values * 1.0002))


def test_an_argmax_may_differ_only_at_a_tie():
    reference = Reference(Calls(lambda scores: scores.argmax(1)), [torch.tensor([[1, 1 + 1e-7], [1, 1.01]])])
    assert reference.check(Gives(torch.tensor([0, 1])))[0].tolist() == [0, 1]
    with pytest.raises(EdgekitError, match="at 1 of 2 values"):
        reference.check(Gives(torch.tensor([1, 0])))


def test_a_threshold_may_differ_only_at_a_tie():
    reference = Reference(Calls(lambda scores: (scores > 1).float()), [torch.tensor([1 + 1e-7, 1.01])])
    assert reference.check(Gives(torch.tensor([0.0, 1])))[0].tolist() == [0, 1]
    with pytest.raises(EdgekitError, match=r"by 1\.0e\+00"):
        reference.check(Gives(torch.tensor([1.0, 0])))


def test_a_mean_and_a_norm_over_the_largest_image_keep_their_digits(tmp_path):
    model = Branches([nn.AdaptiveAvgPool2d(1), nn.Sequential(nn.GroupNorm(1, 2), nn.MaxPool2d(1, 1024))])
    image = torch.full((1, 2, 2048, 2048), 1.3)
    image[:, :, 1024:] = 0.7
    for found in exported(model, tmp_path, image).values():
        np.testing.assert_allclose(found, [1, 1, *[1, 1, -1, -1] * 2], atol=FP32_TOLERANCE)


def test_an_op_that_tflite_lacks_is_named_without_the_converters_dump(tmp_path):
    with pytest.raises(EdgekitError, match=r"1 \(Conv3d\) cannot be converted: TFLite has no Conv3D of this kind$"):
        exported(nn.Sequential(nn.ReLU(), nn.Conv3d(4, 4, 3, groups=2)), tmp_path, torch.rand(1, 4, 3, 3, 3))


def refuse(values):
    if torch.compiler.is_exporting():
        raise EdgekitError("node7 decides a shape")
    return values


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, r"the code of 1 \(Calls\) .* reads a tensor's value in Python"),
        (lambda x: x * x.sum().item(), r"in 1 \(Calls\) .* reads a tensor's value in Python"),
        (lambda x: x[x > 0.5], r"in 1 \(Calls\) .* depends on a tensor's values"),
        (lambda x: torch.while_loop(lambda y: y.sum() < 99, lambda y: (y * 2,), (x,)), r"while_loop in 1 .* no loops"),
        (nn.functional.dropout, r"1 \(Calls\) cannot be converted: .*rand_like"),
        (lambda x: x / 0, "gives NaN or infinity in PyTorch"),
        (refuse, "^node7 decides a shape$"),
    ],
)
def test_what_cannot_be_exported_gets_one_short_line_with_the_cause(tmp_path, function, message):
    with pytest.raises(EdgekitError, match=message) as refusal:
        exported(nn.Sequential(nn.ReLU(), Calls(function)), tmp_path, torch.linspace(0.1, 1, 4)[None])
    assert len(str(refusal.value)) < 300
