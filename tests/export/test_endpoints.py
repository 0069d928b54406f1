import numpy as np
import onnxruntime
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import edgekit
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.output_layers import output_layers
from edgekit.export.endpoints import endpoints_of
from edgekit.models.torch_masks import copy_without_masks
from tests.support.exports import exported


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(50, 8), parametrizations.weight_norm(nn.Linear(8, 16))
        nn.init.uniform_(self.words.weight, -0.35, 0.35)

    def forward(self, ids, places, pixels, mask):
        scores = self.head((self.words(ids) + self.words(places)) * mask[..., None] + pixels[..., None] / 255)
        return scores, scores.argmax(-1), scores[..., 0] > 0


class Named(nn.Module):
    input_names, output_names = ("output", "größe:0"), ("save_infer_model/scale_0.tmp_1", "fc.weight", "again", "input")

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 3)

    def forward(self, values, sign):
        chosen = torch.cond(sign.sum() > 0, torch.exp, torch.neg, (values,))
        return self.fc(values), chosen, chosen, sign


class Symmetric(nn.Module):
    def forward(self, weight):
        return weight + weight.T


def test_integers_and_masks_go_in_and_out_of_a_pruned_model(tmp_path):
    torch.manual_seed(0)
    ids, model = torch.randint(50, (4, 6)), Tagger()
    inputs = (ids, ids.flip(1).int(), (ids * 5).byte(), ids > 20)
    options = {"output": tmp_path / "b", "method": "hard", "sparsity": 0.5, "epochs": 0}
    bundle = edgekit.prune(model, [(inputs, ids)], lambda outputs, _: outputs[0].sum(), **options)
    tensors, sample = bundle.manifest.tensors, bundle.sample()
    assert [tensor.dtype for tensor in tensors.inputs] == ["int32", "int32", "uint8", "bool"]
    assert [tensor.dtype for tensor in tensors.outputs] == ["float32", "int32", "bool"]
    assert (sample["input"].dtype, sample["input"].tolist()) == (np.int32, ids[:1].tolist())
    expected = torch.cat([output.flatten().float() for output in model(*(one[:1] for one in inputs))]).detach()
    for file in ("dense.tflite", "dense.onnx"):
        np.testing.assert_allclose(sample[file], expected.numpy(), atol=1e-5, strict=True)
    assert bundle.manifest.compression.layers["head"] == pytest.approx(0.5, abs=0.2)


def test_names_stay_in_both_formats_and_a_cond_takes_either_branch(tmp_path):
    model, values = Named(), torch.rand(1, 4)
    exported(model, tmp_path, values, torch.ones(1))
    interpreter = Interpreter(str(tmp_path / "dense.tflite"))
    session = onnxruntime.InferenceSession(tmp_path / "dense.onnx")
    assert tuple(one["name"] for one in interpreter.get_input_details()) == model.input_names
    assert tuple(one["name"] for one in interpreter.get_output_details()) == model.output_names
    assert output_layers(read_flatbuffer(tmp_path / "dense.tflite"))[model.output_names[0]] == "fc"
    for sign in (torch.ones(1), -torch.ones(1)):
        given = dict(zip(model.input_names, (values.numpy(), sign.numpy()), strict=True))
        from_tflite = interpreter.get_signature_runner()(**given)
        for name, expected in zip(model.output_names, model(values, sign), strict=True):
            np.testing.assert_allclose(from_tflite[name], expected.detach(), atol=1e-6)
            np.testing.assert_allclose(session.run([name], given)[0], expected.detach(), atol=1e-6)
    with pytest.raises(edgekit.EdgekitError, match="output_names"):
        endpoints_of(model, 2, 3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
        parametrizations.orthogonal,
        lambda layer: parametrize.register_parametrization(layer, "weight", Symmetric()),
        lambda layer: prune.l1_unstructured(nn.utils.weight_norm(layer), "weight_v", 0.5),
    ],
)
def test_computed_weights_are_folded_in_a_copy_and_the_original_still_runs(wrap):
    model, values = nn.Sequential(wrap(nn.Linear(6, 6))), torch.randn(2, 6)
    model(values)
    keys, twin = set(model.state_dict()), copy_without_masks(model)
    assert (type(twin[0]), set(dict(twin.named_parameters()))) == (nn.Linear, {"0.weight", "0.bias"})
    assert set(twin.state_dict()) == {"0.weight", "0.bias"}
    torch.testing.assert_close(twin(values), model.eval()(values))
    assert set(model.state_dict()) == keys
