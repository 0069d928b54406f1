"""Bundles that a release's own code has made, in today's commands."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import open_bundle
from edgekit.tasks.table import format_bundle
from tests.support.tools import require

HERE = Path(__file__).parent
# By format.
RELEASES = {1: "68d565f"}


@pytest.fixture(scope="module", params=RELEASES.values())
def made(request, tmp_path_factory):
    require("git")
    parts = [request.param, "edgekit", "profiles", "tests/support"]
    archive = subprocess.run(["git", "archive", *parts], cwd=HERE.parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"needs the commit {request.param} in git's history")
    source, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("bundles")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(source)
    command, environment = [sys.executable, HERE / "make_bundles.py", folder], os.environ | {"PYTHONPATH": str(source)}
    result = subprocess.run(command, cwd=source, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.parametrize("kind", ["classifier", "captioner", "mixture", "segmenter", "puppet"])
def test_it_opens_scores_runs_and_deploys(made, kind, tmp_path):
    bundle, said = open_bundle(made / kind), json.loads((made / f"{kind}.json").read_bytes())
    assert not bundle.manifest.model_extra
    assert "model.tflite" in format_bundle(bundle)
    scores = edgekit.eval(bundle.folder, data=made / said["data"]).metrics
    assert scores == {name: pytest.approx(stored) for name, stored in bundle.manifest.metrics.items()}

    output = {"output": tmp_path / "masks"} if kind == "segmenter" else {}
    (prediction,) = edgekit.run(bundle.folder, [said["photo"]], **output)
    assert (prediction.label, prediction.probability) == (said["label"], pytest.approx(said["probability"], rel=1e-3))

    report = edgekit.deploy(bundle.folder, device="host", profile="quick", rounds=5, output=tmp_path / "report")
    assert report.skipped == []
    assert {"edgekit", "litert-dense", "mnn-dense"} <= {engine.name for engine in report.engines}


@pytest.mark.parametrize(("kind", "point"), [("mixture", "p1"), ("puppet", 1)])
def test_one_network_is_cut_out_of_it(made, kind, point, tmp_path):
    cut = export(made / kind, point=point, output=tmp_path / "cut")
    scores = edgekit.eval(cut.folder, data=made / "photos").metrics
    assert scores == {name: pytest.approx(stored) for name, stored in cut.manifest.metrics.items()}
