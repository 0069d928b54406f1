import itertools
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

import edgekit
from tests.support.tools import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.mark.parametrize("width", [1200, 380])
def test_the_page_stands_alone_and_puts_the_verdict_first(browser, run, width):
    report, requests = json.loads((run / "report.json").read_bytes()), []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run / "report.html").as_uri())

    assert requests == [(run / "report.html").as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    cards, speedup = page.locator(".cards"), report["speedups"][0]
    assert cards.bounding_box()["y"] < 400
    assert page.inner_text(".lead").startswith("Ship ")
    for text in [f"{speedup['ratio']:.2f}", f"to {speedup['ci95'][1]:.2f}", "94.0%", "-1.0 points", "MB"]:
        assert text in cards.inner_text()
    assert page.inner_text("h1") == "<b>bundle"
    assert '=1+1,<img src="x">' in page.inner_text(".layers")
    assert "no kernel for this operation" in page.inner_text(".left")
    assert page.locator(".histogram").count() == len(report["engines"])

    bars = page.locator(".layers tr", has_text="a.conv1").locator("i").all()
    times = [next(x["median_ms"] for x in engine["layers"] if x["name"] == "a.conv1") for engine in report["engines"]]
    scale = bars[1].bounding_box()["width"] / times[1]
    assert [bar.bounding_box()["width"] for bar in bars] == pytest.approx([ms * scale for ms in times], abs=1.5)


def test_a_mixtures_points_are_drawn_where_they_were_measured(browser, segmenter, tmp_path):
    report = edgekit.deploy(segmenter.folder, device="host", profile="quick", output=tmp_path, budget_ms=1000)
    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    boxes = [circle.bounding_box() for circle in page.locator(".plot circle").all()]
    assert len(boxes) == len(report.points) + 1
    for (one, its_box), (other, other_box) in itertools.permutations(zip(report.points, boxes, strict=False), 2):
        assert one.median_ms >= other.median_ms or its_box["x"] <= other_box["x"]
        assert one.metrics["miou"] >= other.metrics["miou"] or its_box["y"] >= other_box["y"]
    assert page.inner_text(".points .chosen td") == report.budget.point
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
