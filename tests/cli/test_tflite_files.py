import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edgekit
from edgekit.api.export import export
from edgekit.bundle.expectations import Expectations
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import inputs_of
from edgekit.deployment.devices.host import Host
from edgekit.deployment.report.schema import Report
from edgekit.deployment.report.terminal import format_report
from edgekit.export.flatbuffer import ModelWriter
from edgekit.tasks.table import format_bundle
from tests.support.foreign import arg_max, classifier, imported, typed, uint8_segmenter
from tests.support.graphs import Net


@pytest.fixture
def briefly(tmp_path):
    (tmp_path / "brief.toml").write_text("turn_ms = 1\nwarm_up_runs = 1\nrounds = 5\nmost_repeats = 0")
    return {"device": "host", "profile": str(tmp_path / "brief.toml"), "output": str(tmp_path / "report")}


def test_a_uint8_segmenter_is_measured_as_it_is_without_torch(tmp_path, briefly):
    source = uint8_segmenter().save(tmp_path / "my model.tflite", sparse=False)
    script = "import edgekit, json, sys; edgekit.deploy(sys.argv[1], **json.loads(sys.argv[2])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, source, json.dumps(briefly)], text=True)
    assert "torch" not in modules.split()
    report = Report.model_validate_json((tmp_path / "report" / "report.json").read_bytes())
    assert [(engine.title, engine.precision) for engine in report.engines] == [
        ("edgekit", "int8"),
        ("litert-dense (your file)", "int8"),
    ]
    assert all(engine.relative_error == 0 and engine.checked_share > 0.5 for engine in report.engines)
    assert (report.bundle.name, report.bundle.model_bytes) == (source.name, source.stat().st_size)
    assert {"stem", "pruned", "scores"} < {layer.name for layer in report.engines[0].layers}
    assert "it lacks the op ARG_MAX" in report.skipped[0].reason


def test_the_users_own_file_is_the_baseline_beside_its_dense_expansion(tmp_path, briefly):
    source = classifier().save(tmp_path / "m.tflite")
    bundle = imported(source, tmp_path / "b", is_as_it_is=True)
    assert "MB, your file, unchanged" in format_bundle(bundle)
    report = edgekit.deploy(bundle.folder, **briefly)
    assert [speedup.baseline for speedup in report.speedups] == [
        "litert-sparse",
        "litert-dense",
        "mnn-dense",
        "mnn-sparse",
    ]
    assert report.bundle.dense_bytes == source.stat().st_size < bundle.file("dense.tflite").stat().st_size / 2
    assert re.search(r"(the speed of|no measurable gain over) litert-sparse \(your file\)", format_report(report))
    assert "the size of your file" in (tmp_path / "report" / "report.html").read_text()
    assert {"stem", "pruned"} < {layer.name for layer in report.engines[-1].layers}


def test_a_file_that_export_changes_is_kept_with_its_labels(tmp_path, briefly):
    source = classifier().save(tmp_path / "m.tflite", sparse=False)
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    bundle = export(source, output=tmp_path / "b", float16=True)
    assert bundle.file("original.tflite").read_bytes() == source.read_bytes()
    with zipfile.ZipFile(bundle.file("model.tflite")) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"
    ratio = source.stat().st_size / bundle.file("model.tflite").stat().st_size
    assert f"{ratio:.2f}x smaller than your file" in format_bundle(bundle)
    report = edgekit.deploy(bundle.folder, **briefly)
    assert (report.speedups[0].baseline, report.skipped) == ("litert-original", [])
    assert report.bundle.dense_bytes == source.stat().st_size


def test_the_runner_gives_outputs_of_every_type_as_float32_values(tmp_path):
    kinds = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float64", "bool"]
    net, values = Net(), np.array([-3, 0, 200, 2**-20, np.inf], np.float32)
    ends = [typed(net, net.tensor(5), kind.upper()) for kind in kinds]
    inputs = [(values if "float" in kind else values.clip(-9, 999).astype(int)).astype(kind) for kind in kinds]
    path = net.output(*ends, net.unary("ABS", net.tensor())).save(tmp_path / "m.tflite")
    expected = [*np.concatenate([array.astype(np.float32) for array in inputs]), 2.5]
    inputs.append(np.array(-2.5, np.float32))
    with Host().start_litert(path, 1, {}) as engine:
        assert engine.run(*inputs).tolist() == LiteModel(path)(*inputs).tolist() == expected


def test_mnn_takes_integer_inputs_and_gives_several_outputs(tmp_path, briefly):
    net = Net()
    image = net.conv(net.input(6, 7, 3), 5, shapes=None, kept=1)
    rows = typed(net, net.tensor(4), "INT64")
    picked = net.op("GATHER", [net.floats(9, 3), rows], (4, 3), schema.GatherOptionsT(0))
    logarithms = net.unary("LOG", net.binary("MUL", picked, picked))
    source = net.output(picked, image, logarithms).save(tmp_path / "m.tflite")
    report = edgekit.deploy(imported(source, tmp_path / "b").folder, **briefly)
    assert [(engine.name, engine.checked_share) for engine in report.engines][-1] == ("mnn-dense", 1)
    assert report.engines[-1].relative_error < 1e-4


def test_only_the_labels_that_hang_on_a_near_tie_go_unchecked(tmp_path):
    net = Net()
    scores = net.unary("ABS", net.tensor(4, 3))
    is_high = typed(net, net.op("GREATER", [scores, net.reals(0.5)], (4, 3)), "BOOL")
    path = net.output(arg_max(net, scores), is_high).save(tmp_path / "m.tflite")
    sample = np.array([[1, 0, 0.1], [0.9, 0.2, 0.90001], [0.1, 0.7, 0.69], [0.50001, 0.3, 0.1]], np.float32)
    expectations, outputs = Expectations(path, [sample]), LiteModel(path)(sample)
    assert outputs[:4].tolist() == [0, 2, 1, 0]
    assert np.isnan(expectations.checkable(outputs, 1e-4)).nonzero()[0].tolist() == [1, 4 + 9]
    assert np.isnan(expectations.checkable(outputs, 5e-2)).nonzero()[0].tolist() == [1, 2, 4 + 9]
    flipped, wrong = outputs.copy(), outputs.copy()
    flipped[1], wrong[2] = 0, 2
    assert expectations.error(flipped, outputs, 1e-4) == 0 < 0.5 < expectations.error(wrong, outputs, 1e-4)


def stateful_file(path):
    """Its main graph adds to a variable, and also gives NaN. Its other signature has an op that LiteRT lacks."""
    file = ModelWriter()
    main, other = file.add_graph("main"), file.add_graph("other")
    x, handle = main.input([1, 4]), main.tensor([], kind="resource")
    main.op("VAR_HANDLE", [], handle, schema.VarHandleOptionsT("", "sum"))
    main.graph.operators.append(schema.OperatorT(file.code("ASSIGN_VARIABLE"), [handle, x], None))
    total = main.op("ADD", [main.op("READ_VARIABLE", [handle], main.tensor([1, 4])), x], main.tensor([1, 4], "add"))
    undefined = main.op("SQRT", [main.op("NEG", [x], main.tensor([1, 4]))], main.tensor([1, 4]))
    main.sign("infer", {"x": x}, {"total": total, "undefined": undefined})
    y = other.input([1, 4])
    other.sign("save", {"y": y}, {"z": other.op("CUSTOM", [y], other.tensor([1, 4], "saving"))})
    file.model.operatorCodes[-1].customCode = "Save"
    path.write_bytes(file.to_bytes())
    return path


def test_state_nan_and_a_second_signature_are_no_obstacle(tmp_path, briefly):
    bundle = imported(stateful_file(tmp_path / "m.tflite"), tmp_path / "b")
    np.testing.assert_array_equal(bundle.sample()["model.tflite"][:4], 2 * bundle.sample()["input"][0])
    report = edgekit.deploy(bundle.folder, **briefly)
    assert [engine.checked_share for engine in report.engines] == [0.5, 0.5]
    assert "saving" not in [layer.name for layer in report.layers]
    assert "Only 'infer' is measured, and not the file's other signatures: 'save'." in format_report(report)


@pytest.mark.parametrize(("size", "shape"), [(None, [1, 224, 224, 3]), ((20, 30), [1, 20, 30, 3])])
def test_open_sides_get_a_size(tmp_path, size, shape):
    net = classifier(side=1)
    net.graph.tensors[0].shapeSignature = [-1, -1, -1, 3]
    bundle = imported(net.save(tmp_path / "m.tflite"), tmp_path / "b", size=size)
    assert bundle.manifest.tensors.inputs[0].shape == shape
    assert "x".join(map(str, shape)) in format_bundle(bundle)
    with Host().start_litert(bundle.file("model.tflite"), 1, {}) as engine:
        found = engine.run(*inputs_of(bundle.sample()))
    np.testing.assert_allclose(found, bundle.sample()["model.tflite"].ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("names", "message"), [(["Warp", "Crop"], "custom ops Crop, Warp, which"), (["FlexErf"], "Flex op FlexErf, which")]
)
def test_every_op_that_stock_litert_lacks_is_named(tmp_path, names, message):
    net = Net()
    x = net.tensor(4)
    for name in names:
        x = net.unary("CUSTOM", x)
        net.model.operatorCodes[-1].customCode = name
    with pytest.raises(edgekit.EdgekitError, match=f"m.tflite needs the {message} stock LiteRT lacks"):
        imported(net.output(x).save(tmp_path / "m.tflite"), tmp_path / "b")


@pytest.mark.parametrize("command", ["export", "deploy"])
def test_a_file_that_crashes_litert_gets_one_line(edgekit_command, tmp_path, command):
    source = classifier().save(tmp_path / "m.tflite")
    model = read_flatbuffer(source)
    rows = next(tensor for tensor in model.subgraphs[0].tensors if tensor.sparsity).sparsity.dimMetadata[-1]
    rows.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    rows.arrayIndices = schema.Int32VectorT(np.full(len(rows.arrayIndices.values), 2**30, np.int32))
    source.write_bytes(ModelWriter(model).to_bytes())
    result = edgekit_command(command, source, "-o", tmp_path / "out", *["--device", "host"] * (command == "deploy"))
    assert (result.exit_code, result.stderr.count("\n"), "m.tflite" in result.stderr) == (1, 1, True)
    assert list(tmp_path.iterdir()) == [source]


def test_an_output_may_be_empty_as_when_a_detector_finds_nothing(tmp_path, briefly):
    net = Net()
    scores = net.mean(net.input(4, 4, 3))
    is_found = typed(net, net.op("GREATER", [scores, net.constant(np.full(1, 5, np.float32))], [1, 3]), "BOOL")
    source = net.output(typed(net, net.op("WHERE", [is_found], [1, 2]), "INT64"), scores).save(tmp_path / "m.tflite")
    places, means = LiteModel(source).typed_outputs(np.ones((1, 4, 4, 3), np.float32))
    assert (places.shape, means.tolist()) == ((0, 2), [[1, 1, 1]])
    assert [engine.name for engine in edgekit.deploy(source, **briefly).engines] == ["edgekit", "litert-dense"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_exported_and_printed_as_json(edgekit_command, tmp_path):
    source = classifier().save(tmp_path / "caf\udce9.tflite")
    assert export(source, output=tmp_path / "b").manifest.settings["model"] == "caf\\xe9.tflite"
    assert json.loads(edgekit_command("inspect", source, "--json").stdout)["file"] == str(source)
