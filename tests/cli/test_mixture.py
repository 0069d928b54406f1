import json
import shutil

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import open_bundle
from edgekit.deployment.report.points import budget_text, early_exit_text
from edgekit.deployment.report.schema import Report
from edgekit.tasks.mixture.measuring import fit_budget
from edgekit.tasks.table import format_bundle
from tests.support.interrupting import interrupted_at

QUICKLY = ["--device", "host", "--profile", "quick"]


@pytest.fixture(params=["mixture", "segmenter"])
def either(request):
    data = request.getfixturevalue("data" if request.param == "mixture" else "scenes")
    return request.getfixturevalue(request.param), data


def test_the_manifest_lists_points_that_the_file_holds(either):
    bundle, data = either
    manifest = json.loads((bundle.folder / "manifest.json").read_bytes())
    points, depth = manifest["points"], manifest["mixture"]["depth"]
    name = "miou" if manifest["segmentation"] else "top1"
    assert [point["flops"] for point in points] == sorted({point["flops"] for point in points})
    assert len(points) >= 2
    assert min(points[-1]["metrics"][name], manifest["mixture"]["early_exit"]["metrics"][name]) > 0.85
    signatures = Interpreter(str(bundle.file("model.tflite"))).get_signature_list()
    assert set(signatures) == {*(point["id"] for point in points), *(f"stage{n + 1}" for n in range(depth))}
    assert edgekit.eval(bundle.folder, data=data).metrics == manifest["metrics"]


def test_an_exported_point_is_a_bundle_like_any_other(edgekit_command, either, tmp_path):
    bundle, data = either
    point = bundle.manifest.points[0]
    result = edgekit_command("export", bundle.folder, "--point", point.id, "-o", tmp_path / "one")
    assert "one point" in result.stdout
    assert edgekit.eval(tmp_path / "one", data=data).metrics["compressed"] == point.metrics
    assert 2 * sum(layer.dense_multiply_adds for layer in edgekit.inspect(tmp_path / "one").layers) == point.flops
    report = edgekit.deploy(tmp_path / "one", device="host", profile="quick", output=tmp_path / "report")
    assert (report.skipped, report.points, report.bundle.model_bytes < report.bundle.dense_bytes) == ([], [], True)
    assert export(bundle.folder, max_flops=point.flops, output=tmp_path / "one").manifest.points == [point]


def test_run_stops_at_a_confident_exit_or_takes_a_point(edgekit_command, mixture, data):
    photo, last = data / "val" / "red" / "0.png", mixture.manifest.points[-1]
    early = edgekit.run(mixture.folder, photo)[0]
    assert (early.label, early.exit < 3) == ("red", True)
    assert early.probability >= mixture.manifest.mixture.early_exit.threshold
    assert edgekit_command("run", mixture.folder, photo, "--point", last.id).stdout.endswith(", from exit 3\n")


def test_run_takes_the_default_point_where_leaving_early_does_not_pay(mixture, data, tmp_path):
    path = shutil.copytree(mixture.folder, tmp_path / "m") / "manifest.json"
    manifest, photo = json.loads(path.read_bytes()), data / "val" / "red" / "0.png"
    manifest["mixture"] |= {"default_point": manifest["points"][-1]["id"]}
    manifest["mixture"]["early_exit"]["is_offered"] = False
    path.write_text(json.dumps(manifest))
    assert edgekit.run(path.parent, photo)[0].exit == 3
    assert "early exit" in format_bundle(mixture)
    assert "early exit" not in format_bundle(open_bundle(path.parent))


def test_run_paints_masks_of_the_images_size(edgekit_command, segmenter, scenes, tmp_path):
    photos = [scenes / split / "images" / "scène 0.jpg" for split in ("val", "test")]
    results = json.loads(edgekit_command("run", segmenter.folder, *photos, "-o", tmp_path / "out", "--json").stdout)
    assert len({result["mask"] for result in results}) == 2
    for photo, result in zip(photos, results, strict=True):
        painted, truth = Image.open(result["mask"]), Image.open(photo.parents[1] / "masks" / "scène 0.png")
        assert (np.array(painted) == np.array(truth))[1:].mean() > 0.9
        assert len(painted.convert("RGB").getcolors()) == 3


def test_deploy_measures_every_point_and_meets_a_budget(edgekit_command, either, tmp_path):
    bundle = either[0]
    result = edgekit_command("deploy", bundle.folder, *QUICKLY, "--budget-ms", 1000, "-o", tmp_path)
    report = Report.model_validate_json((tmp_path / "report.json").read_bytes())
    assert [point.id for point in report.points] == [point.id for point in bundle.manifest.points]
    assert all(0 < point.median_ms <= point.p90_ms and point.relative_error < 1e-4 for point in report.points)
    assert (report.skipped, len(report.early_exit.exits_ms)) == ([], bundle.manifest.mixture.depth)
    assert report.budget.point == max(report.points, key=lambda point: [*point.validation.values()]).id
    assert f"within 1000 ms is {report.budget.point}" in result.stdout

    slow = [point.model_copy(update={"p90_ms": ms}) for ms, point in enumerate(report.points, 1)]
    assert fit_budget(bundle, slow, 1, is_emulated=False).point == "p1"
    assert fit_budget(bundle, slow, 1, is_emulated=True).point is None
    too_tight = report.model_copy(update={"points": slow, "budget": fit_budget(bundle, slow, 0.5, is_emulated=False)})
    for mean_ms in (0, 1000):
        timed = report.model_copy(update={"early_exit": report.early_exit.model_copy(update={"mean_ms": mean_ms})})
        assert early_exit_text(timed).endswith("use a point instead.") == bool(mean_ms)
    assert budget_text(too_tight) == "No point fits 0.5 ms. The fastest, p1, takes 1.000 ms at p90."


def test_mistakes_get_one_message(edgekit_command, mixture, bundle, data, tmp_path):
    out, train = ["-o", tmp_path / "out"], ["compress", "cnmm", "--method", "mixture", "--data", data]
    for status, message, *command in [
        (1, "there are p1, p2", "export", mixture.folder, "--point", "p0", *out),
        (1, "no point has 5 FLOPs", "export", mixture.folder, "--max-flops", 5, *out),
        (1, "replace the whole mixture", "export", mixture.folder, "--point", "p1", "-o", mixture.folder),
        (2, "either --point or --max-flops", "export", mixture.folder, *out),
        (1, "has no points", "export", bundle, "--point", "p1", *out),
        (1, "has no points", "deploy", bundle, *QUICKLY, "--budget-ms", 1, *out),
        (1, "does not segment", "run", mixture.folder, data / "val" / "red" / "0.png", *out),
        (2, "--speed-up does not apply", *train, "--speed-up", 2, *out),
        (2, "--block needs --sparsity", *train, "--block", 4, *out),
        (2, "--patterns needs --rate", *train, "--patterns", 4, *out),
        (1, "too small to gain from --sparsity", *train, "--sparsity", 0.5, "--width", 8, *out),
        (2, "only with each other", *train, "--method", "pattern", *out),
        (1, "is for masks", *train, "--ignore-label", 0, *out),
        (1, "a multiple of 8", *train, "--input-size", 20, *out),
    ]:
        result = edgekit_command(*command)
        assert (result.exit_code, message in result.stderr.splitlines()[-1]) == (status, True), command
    assert not list(tmp_path.iterdir())


def test_a_resumed_run_gives_the_same_mixture(edgekit_command, data, tmp_path, monkeypatch):
    command = ["compress", "cnmm", "--method", "mixture", "--data", data, "--epochs", 3, "--batch-size", 16]
    command += ["--depth", 2, "--scales", 2, "--width", 8, "--rule", "greedy", "--rate", 3, "-o"]
    monkeypatch.setattr("edgekit.tasks.mixture.pruning.MORE_EPOCHS", 1)
    monkeypatch.setattr("edgekit.tasks.mixture.frontier.MOST_FLOPS_LEAVING_EARLY", 2)
    assert "early exit at" in edgekit_command(*command, tmp_path / "unbroken").stdout
    for stop, resumed in {"training 3/3": [], "retraining 2/2": ["--resume"]}.items():
        with interrupted_at(stop):
            assert edgekit_command(*command, tmp_path / "resumed", *resumed).exit_code == 1
    assert "retraining: resumed after epoch 1" in edgekit_command(*command, tmp_path / "resumed", "--resume").stderr
    assert open_bundle(tmp_path / "resumed").manifest.files == open_bundle(tmp_path / "unbroken").manifest.files


def test_a_mixture_learns(data, tmp_path):
    shape = {"depth": 1, "scales": 2, "width": 16, "epochs": 12, "batch_size": 8}
    bundle = edgekit.compress("cnmm", method="mixture", data=data, output=tmp_path / "mixture", **shape)
    assert bundle.manifest.metrics["dense"]["top1"] > 0.85
