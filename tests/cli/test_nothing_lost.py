import json
import shutil
from pathlib import Path

import pytest

import edgekit
from edgekit.api.export import export
from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import open_bundle
from edgekit.bundle.overlap import check_sources_outside
from edgekit.deployment.report.destination import check_report_folder
from edgekit.deployment.report.html import render_html
from edgekit.deployment.report.schema import Report

RELEASED = Path(__file__).parents[1] / "formats" / "1"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("b/model.tflite", {}),
        ("./b/../b/model.onnx", {}),
        ("link/model.onnx", {}),
        ("link.tflite", {}),
        ("digits-cnn", {"weights": "b/weights.safetensors"}),
    ],
)
@pytest.mark.parametrize("output", ["b", "link"])
def test_export_never_replaces_the_bundle_that_it_reads(bundle, tmp_path, monkeypatch, source, options, output):
    monkeypatch.chdir(tmp_path)
    earlier = open_bundle(shutil.copytree(bundle, Path("b")))
    shutil.copy("b/model.tflite", "outside.tflite")
    Path("b/own").mkdir()
    Path("b/own/net.py").touch()
    for link, target in {"link": "b", "link.tflite": "b/model.tflite"}.items():
        Path(link).symlink_to(target)
    with pytest.raises(edgekit.EdgekitError, match=f"is in {output}, which the new bundle would replace"):
        export(source, output=output, **options)
    assert open_bundle(Path("b")) == earlier
    check_sources_outside(Path(output), {"the model": "b/own/net.py", "--weights": "outside.tflite", "--encoder": None})


def test_compress_never_replaces_the_weights_that_it_starts_from(bundle, tmp_path):
    folder = shutil.copytree(bundle, tmp_path / "b")
    with pytest.raises(edgekit.EdgekitError, match="which the new bundle would replace"):
        edgekit.compress("digits-cnn", weights=folder / "weights.safetensors", data=tmp_path, output=folder)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.html", "<!doctype html><title>Mine</title><p>See the edgekit report</p>"),
        ("report.json", '{"format": 1, "engines": []}'),
        ("report.json", "notes"),
    ],
)
def test_deploy_refuses_a_users_own_report_before_it_reads_the_model(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(edgekit.EdgekitError, match=f"will not replace .*{name}, which is not a report"):
        edgekit.deploy("missing", device="host", output=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]


def test_released_reports_may_be_replaced_and_a_folder_of_that_name_may_not(tmp_path):
    report = Report.model_validate_json(Path(shutil.copy(RELEASED / "report.json", tmp_path)).read_bytes())
    (tmp_path / "report.html").write_text(render_html(report), encoding="utf-8")
    check_report_folder(tmp_path)
    (tmp_path / "report.html").unlink()
    (tmp_path / "report.html").mkdir()
    with pytest.raises(edgekit.EdgekitError, match="will not replace"):
        check_report_folder(tmp_path)


def test_tune_keeps_notes_that_only_mention_its_file(bundle, tmp_path):
    (notes := tmp_path / "notes.md").write_text("Ship edgekit-tuning.txt with the app.\n")
    with pytest.raises(edgekit.EdgekitError, match="not a tuning file"):
        edgekit.tune(bundle, device="host", output=notes)
    assert notes.read_text() == "Ship edgekit-tuning.txt with the app.\n"


def changed(path, keys, value):
    owner = fields = json.loads(path.read_bytes())
    for key in keys[:-1]:
        owner = owner[key]
    owner[keys[-1]] = value
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["speedups", 0, "baseline"], "gone", "a speed-up names the engine 'gone'"),
        (["speedups", 1, "engine"], "gone", "a speed-up names the engine 'gone'"),
        (["engines"], [], "it must have engines"),
        (["engines", 1, "name"], "edgekit", "a name of its own"),
        (["engines", 0, "median_ms"], 0, "the times of 'edgekit' are not positive"),
        (["budget"], {"ms": 1, "point": "p1", "fastest": "p1"}, "its budget names a point"),
    ],
)
def test_an_inconsistent_report_gets_one_line(edgekit_command, tmp_path, keys, value, message):
    changed(Path(shutil.copy(RELEASED / "report.json", tmp_path)), keys, value)
    result = edgekit_command("report", tmp_path)
    assert (result.exit_code, result.stderr.count("\n"), message in result.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    ("kind", "keys", "value", "message"),
    [
        ("bundle", ["input", "size"], [32, 32], "its input is 32x32x3 .* and the model takes 24x24x3"),
        ("bundle", ["input", "mean"], [0.5], "mean has 1 values, and std 3"),
        ("bundle", ["input", "std"], [1, 0, 1], "std not zero"),
        ("bundle", ["labels"], ["one"], "it has 1 labels"),
        ("bundle", ["segmentation"], {"ignore_label": 255}, "it describes masks"),
        ("bundle", ["captioning"], {"beam": 3, "sample_steps": 2}, "it has a 'captioning'"),
        ("captioner", ["input", "size"], [8, 8], "the model takes 16x16x3"),
        ("captioner", ["labels"], ["a", "b"], "it has 2 labels"),
        ("captioner", ["captioning", "beam"], 8, "its beam is 8, and the model's 3"),
        ("mixture", ["input", "size"], [9, 9], "its input is 9x9x3"),
        ("mixture", ["mixture", "default_point"], "gone", "the default point 'gone'"),
        ("mixture", ["mixture", "depth"], 9, "depth is 9"),
        ("puppet", ["input", "size"], [9, 9], "its input is 9x9x3"),
        ("puppet", ["puppet", "dense_level"], 9, "include 9"),
        ("puppet", ["puppet"], None, "it has no 'puppet'"),
    ],
)
def test_a_manifest_that_does_not_fit_its_files_is_refused(request, tmp_path, kind, keys, value, message):
    made = request.getfixturevalue(kind)
    folder = open_checked_bundle(shutil.copytree(getattr(made, "folder", made), tmp_path / "b")).folder
    changed(folder / "manifest.json", keys, value)
    with pytest.raises(edgekit.EdgekitError, match=message):
        edgekit.deploy(folder, device="host", output=tmp_path / "report")


def test_an_output_that_links_to_itself_gets_one_line(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(edgekit.EdgekitError, match="cannot write in"):
        export("digits-cnn", output=tmp_path / "loop")
