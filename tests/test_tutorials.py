"""Every command of the tutorials, as it stands there but for a tiny model and less training and measuring."""

import re
import shlex
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support import networks
from tests.support.jvm.app import run_on_photos

DOCS = Path(__file__).parents[1] / "docs"
SMALLER = {"timm:mobilenetv2_100.ra_in1k": f"{networks.__file__}:pretrained", "160": "24"}
QUICKER = {"compress": ["--epochs", "1", "--batch-size", "8"], "deploy": ["--profile", "quick"]}
# Boxes in shares of the sides and three classes, on grids of strides 8, 16 and 32.
DETECTOR = """
<ir_version: 8, opset_import: ["" : 17]>
detector (float[1, 3, 64, 64] images) => (float[1, 7, 84] output)
<int64[3] rows = {1, 7, -1}> {
    stem = Conv<strides = [4, 4]>(images, stem_weights)
    active = Relu(stem)
    features = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(active, body_weights)
    grid8 = Conv(features, head_weights)
    grid16 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(grid8)
    grid32 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(grid16)
    cells8 = Reshape(grid8, rows)
    cells16 = Reshape(grid16, rows)
    cells32 = Reshape(grid32, rows)
    cells = Concat<axis = 2>(cells8, cells16, cells32)
    output = Sigmoid(cells)
}
"""


@pytest.fixture
def follow(edgekit_command, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.open(next((data / "val/red").iterdir())).save("photo.jpg")

    def follow(name):
        said = ""
        for line in "".join(
            re.findall(r"```sh\n(.*?)```", (DOCS / f"tutorial-{name}.md").read_text(), re.DOTALL)
        ).splitlines():
            program, *words = (SMALLER.get(word, word) for word in shlex.split(line, comments=True))
            if program != "edgekit":
                subprocess.run([program, *words], check=True)
                continue
            result = edgekit_command(*words, *QUICKER.get(words[0], ()))
            assert result.exit_code == 0, f"{line}\n{result.output}"
            said += result.output
        return said

    return follow


def test_a_classifier_from_photos_to_an_app(follow, data, jvm_bridge, tmp_path):
    shutil.copytree(data, "photos")
    said = follow("classifier")
    assert "photo.jpg: red (" in said and said.count("\nShip ") >= 2
    assert "<circle" in Path("choice.html").read_text()

    Path("app/src/main").mkdir(parents=True)
    follow("app")
    assert Path("app/src/main/java/com/example/FlowerModel.java").exists()
    assert f'"org.edgekit:edgekit:{metadata.version("edgekit")}"' in (DOCS / "tutorial-app.md").read_text()
    body, sdk = "System.out.println(model.classify(photo, 3).get(0).name);", tmp_path / "edgekit-sdk"
    assert run_on_photos(sdk, jvm_bridge, "com.example.FlowerModel", body, ["photo.jpg"], tmp_path) == ["red"]


def test_an_onnx_detector(follow, scenes):
    shutil.copytree(scenes / "train/images", "scenes")
    model, random = onnx.parser.parse_model(DETECTOR), np.random.default_rng(0)
    for name, shape, spread in [
        ("stem", (32, 3, 4, 4), 0.001),
        ("body", (32, 32, 3, 3), 0.05),
        ("head", (7, 32, 1, 1), 0.2),
    ]:
        weights = random.normal(0, spread, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{name}_weights"))
    onnx.save(model, "yolox_nano.onnx")
    said = follow("detector")
    assert "counts as a detector" in said and "agreement" in said and "have no" not in said
    assert Path("pictures/photo.boxes.png").exists() and Path("edgekit-choice.html").exists()
