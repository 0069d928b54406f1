import json

import numpy as np
import pytest
from PIL import Image

from edgekit import EdgekitError
from edgekit.bundle.manifest import InputSpec
from edgekit.tasks.detection.decoder import Detector
from edgekit.tasks.detection.labels import find_truth
from edgekit.tasks.detection.layouts import without_overlaps
from edgekit.tasks.detection.scoring import mean_average_precision
from edgekit.tasks.generic.decoder import Hints

SPEC = InputSpec(size=(64, 96), mean=(0,) * 3, std=(1,) * 3, letterbox=True)
CELLS = np.array([(x, y, step) for step in (8, 16, 32) for y in range(64 // step) for x in range(96 // step)], float)
# One box of class 2 in the input, which the cell in column 3 and row 1 of stride 16 finds.
CENTRE, CELL = [56, 24, 32, 16], 8 * 12 + 6 + 3


def decoded(anchors=1):
    rows = np.zeros((len(CELLS), 8))
    rows[:, :2], rows[:, 2:4] = (CELLS[:, :2] + 0.5) * CELLS[:, 2:], 8
    rows[CELL] = [*CENTRE, 0.9, 0.1, 0.1, 1]
    return np.tile(rows, (anchors, 1))


def offsets():
    rows = decoded()
    rows[:, :4] = np.random.default_rng(0).random((len(CELLS), 4))
    rows[CELL, :4] = [0.5, 0.5, np.log(2), 0]
    return rows


def without_objectness(unit=1):
    rows = decoded()
    return np.hstack([rows[:, :4] / unit, rows[:, 4:5] * rows[:, 5:]]).T


LAYOUTS = {
    "YOLOX": offsets(),
    "YOLOX, decoded": decoded(),
    "YOLOv5": decoded(anchors=3),
    "YOLOv8": without_objectness(),
    "YOLOv8, in shares of the sides": without_objectness([96, 64, 96, 64]),
    "YOLOv10": np.vstack([[40, 16, 72, 32, 0.9, 2], np.zeros((299, 6))]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_box_in_the_photo(name):
    output = LAYOUTS[name][None].astype(np.float32)
    detector = Detector(SPEC, [output.shape], Hints())
    assert detector.fits()
    np.testing.assert_allclose(detector.detect([output], (192, 100)), [[80, 32, 144, 64, 0.9, 2]], atol=1e-3)


@pytest.mark.parametrize(
    ("resize", "corners"),
    [({"stretch": True, "letterbox": False}, [40, 32, 72, 64]), ({"letterbox": False}, [40, 48, 72, 64])],
)
def test_boxes_undo_a_stretch_and_a_crop(resize, corners):
    hints = Hints(decode=lambda outputs: [[40, 16, 72, 32, 0.9, 2]])
    assert Detector(SPEC.model_copy(update=resize), [], hints).detect([], (96, 128))[0, :4].tolist() == corners


def test_a_decode_function_that_gives_no_boxes_is_named():
    with pytest.raises(EdgekitError, match=r"decode function fails.*row of six"):
        Detector(SPEC, [], Hints(decode=lambda outputs: [[1, 2, 3, 4]])).detect([], (96, 64))


def test_only_boxes_of_one_class_suppress_one_another():
    boxes = np.array([[0, 0, 10, 10, 0.5, 0], [0, 0, 10, 9, 0.9, 0], [0, 0, 10, 10, 0.4, 1], [20, 0, 30, 9, 0.3, 0]])
    assert without_overlaps(boxes, 0.65, 100)[:, 4].tolist() == [0.9, 0.4, 0.3]


def test_mean_average_precision():
    truth = {"a": np.array([[0, 0, 10, 10, 0, 0]]), "b": np.array([[0, 0, 10, 10, 0, 1]])}
    # Class 0 overlaps by 0.72, which passes five of the ten thresholds. Class 1 is missed.
    found = {"a": np.array([[0, 0, 10, 7.2, 0.9, 0]]), "b": np.zeros((0, 6))}
    assert mean_average_precision(truth, found) == pytest.approx((0.25, 0.5))
    assert mean_average_precision(truth, dict.fromkeys(truth, np.zeros((0, 6)))) == (0, 0)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "images" / "val").mkdir(parents=True)
    (tmp_path / "labels" / "val").mkdir(parents=True)
    paths = [tmp_path / "images" / "val" / name for name in ("é.1.jpg", "b.jpg")]
    for path in paths:
        Image.new("RGB", (200, 100)).save(path)
    return paths


def coco(ids=(3, 7)):
    return {
        "images": [{"id": 0, "file_name": "val\\e\u0301.1.jpg"}, {"id": 5, "file_name": "b.jpg"}],
        "annotations": [{"image_id": 0, "category_id": 7, "bbox": [50, 20, 100, 40]}],
        "categories": [{"id": number, "name": f"kind {number}"} for number in reversed(ids)],
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/val/é.1.txt", b"1 0.5 0.4 0.5 0.4\n"),
        ("labels/val/é.1.txt", b"\xef\xbb\xbf1.0\t0.5 0.4 0.5 0.4 \r\n\r\n"),
        ("images/val/é.1.txt", b"1 0.25 0.2 0.75 0.2 0.5 0.6"),
        ("val.json", json.dumps(coco()).encode()),
        ("annotations/instances_val.json", json.dumps(coco()).encode("utf-16")),
        ("images/val/_annotations.coco.json", json.dumps(coco((0, 3, 7))).encode("utf-8-sig")),
    ],
)
def test_each_kind_of_label_file_gives_the_same_boxes(tmp_path, photos, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    (tmp_path / "notes.json").write_text("[]")
    (tmp_path / "images" / "lines.json").write_text("{}\n{}")
    boxes = find_truth(photos, tmp_path, 2).boxes
    np.testing.assert_allclose(boxes[photos[0]], [[50, 20, 150, 60, 0, 1]])
    assert boxes[photos[1]].shape == (0, 6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels/val/b.txt", "1 0.5 0.4 0.5 0.4\n1 100 40 100 40", "line 2 of .*shares of the photo's sides"),
        ("labels/val/b.txt", "2 0.5 0.4 0.5 0.4", "class 2 is not one of the model's"),
        ("labels/val/b.txt", "1 0,5 0,4 0,5 0,4", "line 1 of .*0,5"),
        ("val.json", json.dumps(coco((1, 2, 3, 7))), "4 categories, and the model 2 classes"),
    ],
)
def test_wrong_labels_are_named(tmp_path, photos, name, content, message):
    assert find_truth(photos, tmp_path, 2) is None
    (tmp_path / name).write_text(content)
    with pytest.raises(EdgekitError, match=message):
        find_truth(photos, tmp_path, 2)


def test_the_labels_of_another_split_are_not_taken_for_their_photos_names(tmp_path):
    for split, ids in (("train", (7, 9)), ("val", (3, 7))):
        (tmp_path / f"instances_{split}2025.json").write_text(json.dumps(coco(ids)))
    assert find_truth([tmp_path / "valid" / "images" / "b.jpg"], tmp_path, 2).source == "instances_val2025.json"


def test_photos_of_one_name_are_told_apart_by_their_folders(tmp_path):
    images = [{"id": 0, "file_name": "night/1.jpg"}, {"id": 5, "file_name": "day\\1.jpg"}]
    (tmp_path / "all.json").write_text(json.dumps(coco() | {"images": images}))
    boxes = find_truth([tmp_path / name / "1.jpg" for name in ("day", "night")], tmp_path, 2).boxes
    assert list(map(len, boxes.values())) == [0, 1]
