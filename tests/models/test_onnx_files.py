import copy
import pickle

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from safetensors.torch import save_file
from torch import nn

import edgekit
from edgekit.api.export import export
from edgekit.core.errors import EdgekitError
from edgekit.models.loading import load_model
from edgekit.models.onnx.ops.table import OPS, Op
from edgekit.models.weights import state_fingerprint
from tests.support.onnx_graphs import assert_same, by_module, by_onnx_runtime, graph_of, node, noise, save, whole

IMAGE, FILTERS = noise(1, 3, 7, 8), noise(4, 3, 3, 3)
SLICE_AT_THE_LARGEST = [
    node("ArgMax", ["x"], ["start"]),
    node("Add", ["start", "one"], ["end"]),
    node("Slice", ["x", "start", "end"], ["y"], "pick"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def assert_as_in_onnx_runtime(path, inputs, tolerance=1e-5):
    module = edgekit.load_model(path)
    assert_same(by_module(module, inputs), by_onnx_runtime(path, inputs), tolerance)
    return module


def assert_trains_on_a_batch(module, path, batch, tolerance=1e-5):
    """ONNX Runtime can give only one image's answer at a time."""
    each = [by_onnx_runtime(path, {module.input_names[0]: image[None]})[0] for image in batch]
    found = module.train()(torch.from_numpy(batch))
    assert_same([found.detach().numpy()], [np.concatenate(each)], tolerance)
    found.square().sum().backward()
    assert all(weight.grad.any() for weight in module.parameters())


@pytest.mark.parametrize("kind", [np.float32, np.uint8])
def test_an_image_is_scaled_by_its_own_maximum_and_not_by_its_batchs(path, kind):
    nodes = [
        node("Cast", ["x"], ["pixels"], to=TensorProto.FLOAT),
        node("ReduceMax", ["pixels"], ["largest"]),
        node("Div", ["pixels", "largest"], ["scaled"]),
        node("Conv", ["scaled", "w"], ["y"]),
    ]
    batch = np.concatenate([np.abs(IMAGE) * 5, np.abs(IMAGE) * 50]).astype(kind)
    save(path, nodes, {"x": batch[:1]}, {"w": FILTERS})
    assert_trains_on_a_batch(edgekit.load_model(path), path, batch)


def test_a_slice_follows_the_values_that_set_it(path):
    values = np.array([0, 1, 2, 3, 9, 5, 6, 7], np.float32)
    module = edgekit.load_model(save(path, SLICE_AT_THE_LARGEST, {"x": values}, {"one": whole(1)}))
    assert module(torch.from_numpy(values)).tolist() == [9]
    assert module(torch.from_numpy(-values)).tolist() == [0]


@pytest.mark.parametrize("batch", [1, "any"])
def test_a_count_that_is_an_input_is_not_frozen(path, batch):
    nodes = [
        node("Add", ["count", "one"], ["end"]),
        node("Slice", ["x", "zero", "end", "one"], ["part"]),
        node("ReduceMean", ["part"], ["y"], axes=[1], keepdims=0),
    ]
    model = graph_of(nodes, {"x": noise(1, 8), "count": whole(0)}, {"zero": whole(0), "one": whole(1)})
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 8]))
    onnx.save(model, path)
    module, x = edgekit.load_model(path), torch.arange(8.0)[None]
    assert [module(x, count=torch.tensor([count])).item() for count in (0, 4, 7)] == [0, 2, 3.5]
    assert module(torch.cat([x, -x, 2 * x]), torch.tensor([4])).tolist() == [2, -2, 4]


@pytest.mark.parametrize(
    ("nodes", "named"),
    [
        (SLICE_AT_THE_LARGEST, "Slice, in pick"),
        ([node("NonZero", ["x"], ["at"], "find"), node("Cast", ["at"], ["y"], to=1)], "NonZero, in find"),
    ],
)
def test_a_shape_that_follows_values_is_refused_by_export_with_its_node(path, nodes, named):
    save(path, nodes, {"x": noise(8)}, {"one": whole(1)})
    with pytest.raises(EdgekitError, match=f"{named}, cannot be exported"):
        export(path, output=path.with_name("bundle"))


@pytest.mark.parametrize(
    ("one", "stored"),
    [
        (node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", strides=[2, 2]), {"w": FILTERS}),
        (node("Clip", ["x", "", "high"], ["y"]), {"high": np.float32(0.5)}),
        (node("Clip", ["x", "low"], ["y"]), {"low": np.float32(0.5)}),
        (node("PRelu", ["x", "slope"], ["y"]), {"slope": noise(1, 3, 1, 1)}),
        (node("PRelu", ["x", "slope"], ["y"]), {"slope": noise(8)}),
        (
            node("Resize", ["x", "", "by"], ["y"], mode="linear", coordinate_transformation_mode="asymmetric"),
            {"by": np.array([1, 1, 2, 2], np.float32)},
        ),
        (node("Resize", ["x", "", "", "to"], ["y"], mode="linear"), {"to": whole(1, 3, 9, 9)}),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_ops_equal_onnx_runtime_at_any_batch_size(path, one, stored):
    nodes = [node("Mul", ["image", "image"], ["square"]), node("Sub", ["square", "image"], ["x"]), one]
    module = assert_as_in_onnx_runtime(save(path, nodes, {"image": IMAGE}, stored), {"image": IMAGE})
    batch = noise(3, 3, 7, 8)
    expected = [by_onnx_runtime(path, {"image": image[None]})[0] for image in batch]
    assert_same(by_module(module, {"image": batch}), [np.concatenate(expected)])
    assert not module.fixed_batch.is_looped


def test_a_float16_file_trains_in_float32(path):
    half = {"x": IMAGE.astype(np.float16)}
    save(path, [node("Conv", ["x", "w"], ["y"], "stem")], half, {"w": FILTERS.astype(np.float16)})
    assert assert_as_in_onnx_runtime(path, half, 1e-3).stem.weight.dtype == torch.float32


def test_an_lstm_with_a_fixed_first_state_trains_on_batches(path):
    nodes = [
        node("Transpose", ["x"], ["steps"], perm=[1, 0, 2]),
        node("LSTM", ["steps", "w", "r", "b", "", "zeros", "zeros"], ["", "last"], hidden_size=3),
        node("Reshape", ["last", "flat"], ["y"]),
    ]
    stored = {"w": noise(1, 12, 4), "r": noise(1, 12, 3), "b": noise(1, 24), "zeros": np.zeros((1, 1, 3), np.float32)}
    module = edgekit.load_model(save(path, nodes, {"x": noise(1, 5, 4)}, stored | {"flat": whole(1, 3)}))
    assert_trains_on_a_batch(module, path, noise(3, 5, 4))
    assert not module.fixed_batch.is_looped


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": noise(1, 3, 7, 8, seed=seed)} for seed in range(4)]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_file_equals_onnx_runtime_and_has_layers_that_train(path, form):
    nodes = [
        node("Conv", ["x", "w", "b"], ["maps"]),
        node("Flatten", ["maps"], ["row"]),
        node("MatMul", ["row", "m"], ["y"]),
    ]
    floats = save(path.with_name("float.onnx"), nodes, {"x": IMAGE}, {"w": FILTERS, "b": noise(4), "m": noise(120, 5)})
    if form == "dynamic":
        quantization.quantize_dynamic(floats, path, weight_type=quantization.QuantType.QUInt8)
    else:
        # Seven-bit weights, since ONNX Runtime's integer products saturate on some CPUs.
        options = {"per_channel": True, "reduce_range": True}
        quantization.quantize_static(floats, path, Images(), quantization.QuantFormat[form], **options)
    module = assert_as_in_onnx_runtime(path, {"x": IMAGE})
    assert {nn.Conv2d, nn.Linear} <= {type(layer) for layer in module.modules()}
    module(torch.from_numpy(noise(3, 3, 7, 8))).sum().backward()
    assert all(weight.grad.any() for weight in module.parameters())


class Transformer(nn.Module):
    """With a class token, and attention that puts the batch second and then merges it with the heads."""

    def __init__(self):
        super().__init__()
        self.words, self.token = nn.Embedding(11, 8), nn.Parameter(torch.randn(1, 1, 8))
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)

    def forward(self, ids):
        return self.block(torch.cat([self.token, self.words(ids)], 1))[:, 0]


@pytest.mark.filterwarnings("ignore")
def test_a_transformer_for_one_sentence_takes_a_batch_in_one_pass(path):
    torch.manual_seed(0)
    ids = torch.randint(11, (3, 6))
    torch.onnx.export(Transformer().eval(), (ids[:1],), path, dynamo=False)
    module = edgekit.load_model(path)
    assert isinstance(module.words, nn.Embedding)
    assert isinstance(module.block.linear1, nn.Linear)
    assert_trains_on_a_batch(module, path, ids.numpy())
    assert not module.fixed_batch.is_looped


@pytest.mark.parametrize(
    ("after", "is_looped"),
    [
        ([node("Squeeze", ["maps", "zero"], ["one"]), node("Unsqueeze", ["one", "zero"], ["y"])], True),
        ([node("ReduceMean", ["maps"], ["mean"]), node("Sub", ["maps", "mean"], ["y"])], True),
        ([node("Reshape", ["maps", "row"], ["y"])], False),
        ([node("Reshape", ["maps", "all"], ["flat"]), node("Gather", ["flat", "every"], ["y"])], False),
    ],
    ids=["squeezed", "averaged", "flattened", "gathered"],
)
def test_each_image_of_a_batch_gets_its_own_answer(path, after, is_looped):
    stored = {"w": FILTERS, "zero": whole(0), "row": whole(1, -1), "all": whole(-1), "every": np.arange(120)[None]}
    module = edgekit.load_model(save(path, [node("Conv", ["x", "w"], ["maps"]), *after], {"x": IMAGE}, stored))
    assert_trains_on_a_batch(module, path, noise(3, 3, 7, 8))
    assert module.fixed_batch.is_looped == is_looped


@pytest.mark.parametrize("shape", [(4, 120), (2, 2, 120)])
def test_a_file_for_four_images_takes_one_or_five(path, shape):
    nodes = [
        node("Conv", ["x", "w"], ["maps"]),
        node("Reshape", ["maps", "a"], ["b"]),
        node("Reshape", ["b", "c"], ["y"]),
    ]
    save(path, nodes, {"x": noise(4, 3, 7, 8)}, {"w": FILTERS, "a": whole(*shape), "c": whole(4, 120)})
    module = edgekit.load_model(path)
    for images in (torch.randn(1, 3, 7, 8), torch.randn(5, 3, 7, 8)):
        torch.testing.assert_close(module(images), nn.functional.conv2d(images, torch.tensor(FILTERS)).flatten(1))


def test_open_sides_stay_open(path):
    nodes = [
        node("Conv", ["x", "w"], ["maps"], auto_pad="SAME_LOWER", strides=[2, 2]),
        node("Shape", ["x"], ["sides"], start=2),
        node("Shape", ["maps"], ["first"], end=2),
        node("Concat", ["first", "sides"], ["size"], axis=0),
        node("Resize", ["maps", "", "", "size"], ["y"], mode="linear"),
    ]
    save(path, nodes, {"x": IMAGE}, {"w": FILTERS}, open_axes=(0, 2, 3))
    assert_as_in_onnx_runtime(path, {"x": noise(2, 3, 9, 12)})
    assert load_model(str(path), None, size=(10, 6)).spec.size == (10, 6)


def test_arithmetic_on_shapes_follows_the_files_own_opset(path):
    nodes = [
        node("Shape", ["x"], ["sides"]),
        node("Gather", ["sides", "zero"], ["batch"]),
        node("Unsqueeze", ["batch"], ["first"], axes=[0]),
        node("Concat", ["first", "rest"], ["shape"], axis=0),
        node("Reshape", ["x", "shape"], ["y"]),
    ]
    save(path, nodes, {"x": IMAGE}, {"zero": np.int64(0), "rest": whole(-1)}, opset=11, open_axes=[0])
    assert_as_in_onnx_runtime(path, {"x": noise(2, 3, 7, 8)})


def test_a_size_that_the_file_cannot_take_names_the_node_and_the_flag(path):
    nodes = [node("Flatten", ["x"], ["row"]), node("MatMul", ["row", "w"], ["y"], "head")]
    save(path, nodes, {"x": IMAGE}, {"w": noise(168, 2)}, open_axes=(2, 3))
    with pytest.raises(EdgekitError, match=r"\(1, 3, 224, 224\).*head.*--input-size"):
        edgekit.load_model(path)
    assert edgekit.load_model(path, input_size=(7, 8))(torch.from_numpy(IMAGE)).shape == (1, 2)


def test_rounding_that_a_network_magnifies_is_no_error(path):
    nodes = [node("Conv", ["x", "w"], ["maps"]), node("Mul", ["maps", "large"], ["far"]), node("Sin", ["far"], ["y"])]
    save(path, [node("Sigmoid", ["image"], ["x"]), *nodes], {"image": IMAGE}, {"w": FILTERS, "large": np.float32(3e4)})
    (found,), (expected,) = by_module(edgekit.load_model(path), {"x": IMAGE}), by_onnx_runtime(path, {"image": IMAGE})
    assert 1e-4 < np.abs(found - expected).max() < 0.5


def test_a_node_that_is_converted_wrongly_is_named(path, monkeypatch):
    def slightly_off(x: torch.Tensor):
        return x.tanh() * 1.001

    monkeypatch.setitem(OPS, "Tanh", Op(slightly_off, (), False))
    nodes = [node("Neg", ["x"], ["a"]), node("Tanh", ["a"], ["b"], "squash"), node("Exp", ["b"], ["y"])]
    with pytest.raises(EdgekitError, match=r"Tanh, in squash, differs from ONNX Runtime by 1\.0e-03"):
        edgekit.load_model(save(path, nodes, {"x": IMAGE}))


@pytest.mark.parametrize(
    ("one", "message"),
    [
        (node("Det", ["x"], ["y"], "head/pick"), "Det, in head/pick, cannot be converted"),
        (node("RandomNormalLike", ["x"], ["y"]), "RandomNormalLike, in y, cannot be converted"),
        (node("FastGelu", ["x"], ["y"], "act", domain="com.microsoft"), "FastGelu, in act,.*com.microsoft"),
        (node("RoiAlign", ["x", "x", "x"], ["y"], "crop", mode="max"), "RoiAlign, in crop,.*mode='max'"),
    ],
)
def test_what_cannot_be_converted_is_named_with_its_node(path, one, message):
    model = graph_of([node("Identity", ["x"], ["y"])], {"x": IMAGE})
    model.graph.node[0].CopyFrom(one)
    onnx.save(model, path)
    with pytest.raises(EdgekitError, match=message):
        edgekit.load_model(path)


def test_either_branch_runs(path):
    def branch(op):
        nodes = [node("Conv", ["x", "w"], ["inner"]), node(op, ["inner"], ["result"])]
        return helper.make_graph(nodes, op, [], [helper.make_tensor_value_info("result", TensorProto.FLOAT, None)])

    nodes = [
        node("ReduceSum", ["x"], ["total"], keepdims=0),
        node("Greater", ["total", "zero"], ["is_bright"]),
        node("If", ["is_bright"], ["y"], then_branch=branch("Relu"), else_branch=branch("Neg")),
    ]
    save(path, nodes, {"x": IMAGE}, {"w": FILTERS, "zero": np.float32(0)})
    for image in (IMAGE, -IMAGE):
        assert_as_in_onnx_runtime(path, {"x": image})


def test_weights_in_constant_nodes_with_a_bias_and_a_batch_norm_become_one_layer(path):
    stored = {"w": FILTERS, "b": noise(1, 4, 1, 1), **{name: np.exp(noise(4, seed=ord(name))) for name in "stmv"}}
    nodes = [
        node("BatchNormalization", ["biased", *"stmv"], ["y"]),
        node("Add", ["b", "maps"], ["biased"]),
        node("Conv", ["x", "w"], ["maps"], "/stem/Conv"),
        *(node("Constant", [], [name], value=numpy_helper.from_array(value)) for name, value in stored.items()),
    ]
    module = assert_as_in_onnx_runtime(save(path, nodes, {"x": IMAGE}), {"x": IMAGE})
    assert list(module.state_dict()) == ["stem.weight", "stem.bias"]


def test_any_names_are_kept_and_the_module_can_be_copied_and_saved(path):
    layers = ["forward", "a.b", "a", "a.b", "training.x"]
    nodes = [node("Conv", [f"v:{n}", "w"], [f"v:{n + 1}"], name + "#" * n) for n, name in enumerate(layers)]
    onnx.save(
        graph_of(nodes, {"v:0": IMAGE}, {"w": noise(3, 3, 1, 1)}, ["v:5", "v:1"]),
        path,
        save_as_external_data=True,
        size_threshold=0,
    )
    module = assert_as_in_onnx_runtime(path, {"v:0": IMAGE})
    assert (module.input_names, module.output_names) == (("v:0",), ("v:5", "v:1"))
    assert len(module.state_dict()) == len(layers)
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert_same(by_module(twin, {"x": IMAGE}), by_module(module, {"x": IMAGE}))


def test_a_released_checkpoint_finds_the_same_model(path):
    nodes = [
        node("Conv", ["x", "body.0.weight"], ["maps"]),
        node("Conv", ["maps", "w", "b"], ["more"]),
        node("Flatten", ["more"], ["row"]),
        node("Gemm", ["row", "head.weight"], ["y"], transB=1),
    ]
    shapes = {"body.0.weight": (4, 3, 3, 3), "w": (2, 4, 3, 3), "b": (2,), "head.weight": (5, 24)}
    stored = {name: np.arange(np.prod(shape), dtype=np.float32).reshape(shape) / 64 for name, shape in shapes.items()}
    # A checkpoint's weights_sha256, as the importer of format 1 gave it.
    assert state_fingerprint(edgekit.load_model(save(path, nodes, {"x": IMAGE}, stored))).startswith("52b1b222c803ba2b")


def test_released_weights_with_numbered_names_load(path):
    nodes = [
        node("MatMul", ["x", "m"], ["a"], "first"),
        node("LayerNormalization", ["a", "norm.weight", "norm.bias"], ["b"]),
        node("MatMul", ["b", "n"], ["c"], "second"),
        node("Add", ["c", "shift"], ["y"]),
    ]
    stored = {
        "m": noise(4, 6),
        "norm.weight": noise(6),
        "norm.bias": noise(6, seed=1),
        "n": noise(6, 2),
        "shift": noise(2),
    }
    save(path, nodes, {"x": noise(1, 3, 4)}, stored)
    old = {"constant0": stored["m"], "constant9": noise(6, seed=2), "constant10": noise(6, seed=3)}
    old |= {"Gemm_1.weight": noise(2, 6), "Gemm_1.bias": noise(2, seed=4)}
    save_file(
        {name: torch.from_numpy(array) for name, array in old.items()}, weights := path.with_suffix(".safetensors")
    )
    state = edgekit.load_model(path, weights=weights).state_dict()
    found = [state[name].numpy() for name in ("norm.weight", "norm.bias", "second.weight", "second.bias")]
    assert_same([state["first.weight"].numpy().T, *found], list(old.values()), 0)


def test_a_file_goes_through_export_and_deploy_with_its_names(path):
    nodes = [
        node("Conv", ["photo:0", "w"], ["maps"], "stem", auto_pad="SAME_UPPER", strides=[2, 2]),
        node("Resize", ["maps", "", "by"], ["large"], mode="linear", coordinate_transformation_mode="asymmetric"),
        node("Sub", ["large", "unlikely"], ["logits"]),
        node("Sigmoid", ["logits"], ["scores/text"]),
        node("Gather", ["table", "ids"], ["vectors"]),
    ]
    stored = {
        "w": FILTERS / 9,
        "by": np.array([1, 1, 2, 2], np.float32),
        "unlikely": np.float32(12),
        "table": noise(9, 4),
    }
    save(path, nodes, {"photo:0": IMAGE, "ids": whole(3, 8)[None]}, stored, ["scores/text", "vectors"])
    bundle = export(path, output=path.with_name("bundle"))
    tensors = bundle.manifest.tensors
    assert [(of.name, of.dtype) for of in tensors.inputs] == [("photo:0", "float32"), ("ids", "int32")]
    assert [of.name for of in tensors.outputs] == ["scores/text", "vectors"]
    inputs = {"photo:0": noise(1, 3, 7, 8, seed=1), "ids": whole(-1, 5)[None]}
    expected = by_onnx_runtime(path, inputs)
    assert_same(by_onnx_runtime(bundle.file("model.onnx"), inputs), expected, 1e-2)
    report = edgekit.deploy(bundle.folder, device="host", profile="quick", output=path.with_name("report"))
    assert report.engines[0].name == "edgekit"


def test_an_integer_product_is_divided_as_integers(path):
    nodes = [node("MatMulInteger", ["x", "w"], ["sums"]), node("Div", ["sums", "seven"], ["y"])]
    inputs = {"x": np.array([[10, 3]], np.uint8)}
    save(path, nodes, inputs, {"w": np.array([[1, -1], [1, -1]], np.int8), "seven": np.int32(7)}, ["y"])
    assert edgekit.load_model(path)(torch.from_numpy(inputs["x"])).tolist() == [[1, -1]]
