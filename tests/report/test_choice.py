"""What to ship, from reports whose times and scores are set by hand."""

import copy
import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import edgekit
from edgekit.api.report import report as read_report
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.report.html import render_html

FILES = {
    "edgekit": "model.tflite",
    "litert-dense": "dense.tflite",
    "litert-sparse": "model.tflite",
    "edgekit-int8": "model.int8.tflite",
    "litert-int8": "dense.int8.tflite",
}
KEYS = ("dense", "compressed", "dense_int8", "compressed_int8")


@pytest.fixture
def write(run, tmp_path):
    def write(name, times, scores=(0.95, 0.94, 0.949, 0.939), metric="top1", **bundle):
        """`times` are in the order of FILES."""
        report, noise = json.loads((run / "report.json").read_bytes()), np.random.default_rng(0)
        first, report["engines"] = report["engines"][0], []
        for (engine, file), ms in zip(FILES.items(), times, strict=True):
            rounds = (ms * noise.normal(1, 0.02, (10, 1)).repeat(3, 1)).tolist()
            precision = "int8" if "int8" in engine else "fp32"
            fields = {
                "name": engine,
                "file": file,
                "precision": precision,
                "median_ms": np.median(rounds),
                "rounds_ms": rounds,
            }
            report["engines"].append(copy.deepcopy(first) | fields)
        report["speedups"] = [
            {"engine": ours["name"], "baseline": other["name"]}
            | dict(zip(("ratio", "ci95"), speedup(ours["rounds_ms"], other["rounds_ms"]), strict=True))
            for ours in report["engines"][::3]
            for other in report["engines"]
            if "litert" in other["name"]
        ]
        report["metrics"] = {key: {metric: score} for key, score in zip(KEYS, scores, strict=True) if score}
        report["files"] = {file: f"{name}/{file}" for file in FILES.values()}
        report["bundle"] |= {
            "name": name,
            "model_bytes": 10**6,
            "dense_bytes": 54 * 10**5,
            "rate": 8,
            "file_bytes": {},
        } | bundle
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.json").write_text(json.dumps(report))
        return path

    return write


@pytest.mark.parametrize(
    ("times", "scores", "start", "words"),
    [
        (
            (5, 10, 10, 2, 4),
            (0.95, 0.94, 0.949, 0.939),
            "model.int8.tflite with edgekit's delegate",
            "1.1 points below",
        ),
        ((5, 10, 10, 4, 4), (0.95, 0.94, 0.949, 0.939), "the dense int8 file", "edgekit adds nothing here"),
        ((5, 10, 10, 2, 4), (0.95, 0.94, 0.949, 0.80), "the dense int8 file", "loses 15.0 points"),
        (
            (5, 10, 10, 2, 4),
            (0.95, 0.94, 0.85, 0.85),
            "model.tflite with edgekit's delegate",
            "dense.tflite in litert-dense",
        ),
        ((5, 10, 5, 12, 12), (0.95, 0.94, 0.949, 0.939), "model.tflite with stock LiteRT", "needs no delegate"),
        ((10, 10, 10, 20, 20), (0.95, 0.94, 0.949, 0.939), "the dense file", "model.tflite is 5.4 times smaller"),
        ((5, 10, 10, 2, 4), (None,) * 4, "model.int8.tflite", "No accuracy was measured"),
    ],
)
def test_a_report_opens_with_what_to_ship(edgekit_command, write, times, scores, start, words):
    first = edgekit_command("report", write("b", times, scores)).stdout.splitlines()[0]
    assert first.startswith(f"Ship {start}") and words in first


def test_a_delegate_that_took_no_layer_is_not_asked_for(write):
    path = write("b", (5, 10, 10, 2, 4))
    report = json.loads(path.read_bytes())
    for layer in report["engines"][list(FILES).index("edgekit-int8")]["layers"]:
        layer["kernel"] = "xnnpack"
    path.write_text(json.dumps(report))
    assert edgekit.choose(path)[0].ship.startswith("Ship model.int8.tflite with stock LiteRT; it needs no delegate.")


@pytest.mark.parametrize(
    ("metric", "scores", "engine"),
    [
        ("psnr", (33.4, 33.2, 33.0, 32.9), "edgekit"),
        ("metric", (0.3, 0.31, 0.4, 0.2), "edgekit"),
        ("snr_db", (None, 40, 20, 18), "edgekit"),
        ("agreement", (None, 0.5, 0.6, 0.5), "litert-dense"),
    ],
)
def test_each_metric_has_its_own_unit(write, tmp_path, metric, scores, engine):
    (device,) = edgekit.choose(write("b", (5, 10, 10, 2, 4), scores, metric), output=tmp_path / "page.html")
    assert [row.engine for row in device.rows if row.is_chosen] == [engine]


def test_scores_against_different_dense_models_decide_nothing(write):
    one, other = (write(name, (5, 10, 10, 2, 4), (None, 0.99, 0.99, 0.99), "agreement") for name in "ab")
    assert "different models" in edgekit.choose([one, other])[0].ship
    unscored = [write(name, (5000, 10000, 10000, 2000, 4000), (None,) * 4) for name in "ab"]
    assert all(words in edgekit.choose(unscored)[0].ship for words in ("No accuracy was measured", " ms, which"))


def test_like_is_compared_with_like_and_noise_is_no_gain(edgekit_command, write):
    path = write("b", (10, 10, 10, 2, 4), model="timm:net")
    text, page = edgekit_command("report", path).stdout, render_html(read_report(path))
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert f"{read_report(path).speedups[-1].ratio:.2f}x" in rows["litert-int8"]
    assert "no measurable gain" in rows["litert-dense"] and "no measurable gain over litert-dense" in text
    assert "times the speed of litert-int8" in text
    for words in (
        "<title>timm:net (b): ",
        "5.4 times smaller",
        "dense int8 94.9%",
        "No measurable gain",
        "What would help",
    ):
        assert words in page


def test_repeated_warnings_are_folded(edgekit_command, run):
    text = edgekit_command("report", run).stdout
    assert text.count("do not add up") <= 1 and text.count("What costs most") == 1
    report = read_report(run)
    alike = [skipped.model_copy(update={"reason": "gone"}) for skipped in report.skipped]
    assert "mnn-dense and mnn-sparse were skipped: gone" in render_html(report.model_copy(update={"skipped": alike}))


def test_three_bundles_give_one_table_and_one_plot(edgekit_command, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [
        write("=<b>", (5, 10, 10, 2, 4), data_sha256="a"),
        write("b", (3, 10, 10, 1, 4), (0.95, 0.9, 0.949, 0.9), data_sha256="other"),
        write("b", (4, 10, 10, 1.5, 4)),
    ]
    result = edgekit_command("report", *paths)
    assert result.stdout.startswith("Ship model.int8.tflite of b #3 with") and "different data" in result.stdout
    page = (tmp_path / "edgekit-choice.html").read_text()
    assert page.count("<circle") == 15 and "<b>" not in page
    rows = list(
        csv.DictReader(io.StringIO(edgekit_command("report", *paths, "--csv", "--max-drop", 6, "-o", "p.svg").stdout))
    )
    assert (rows[0]["bundle"], rows[0]["is_chosen"], rows[2]["bundle"]) == ("b #2", "True", "'=<b>")
    assert "Ship model.int8.tflite of b #2" in "".join(ElementTree.parse("p.svg").getroot().itertext())
    assert edgekit_command("report", *paths, "-o", "p.svg").exit_code == 0
    (tmp_path / "mine.html").write_text("mine")
    assert "will not replace" in edgekit_command("report", *paths, "-o", "mine.html").stderr


def test_before_and_after_of_different_models_says_so(edgekit_command, write):
    one, same, other = (write(name, (5, 10, 10, 2, 4), model_sha256=name[0]) for name in ("a1", "a2", "b"))
    assert "different models: a1, then b" in edgekit_command("report", one, other).stdout
    assert "different bundles of one model" in edgekit_command("report", one, same).stdout
    assert "different" not in edgekit_command("report", one, one).stdout
