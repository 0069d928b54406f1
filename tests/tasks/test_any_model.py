import numpy as np
import pytest
from PIL import Image

from edgekit import EdgekitError
from edgekit.bundle.manifest import InputSpec
from edgekit.data.arrays import read_arrays
from edgekit.data.folders import fingerprint
from edgekit.data.images import load_input
from edgekit.data.masks import masks_of
from edgekit.data.photos import calibration_photos, has_no_class_folders, read_photo_splits, read_scoring_photos
from edgekit.tasks.generic.decoder import Hints
from edgekit.tasks.generic.judges import Fidelity
from edgekit.tasks.generic.scoring import decoder_for
from edgekit.tasks.scores import warn_of_collapse

SPEC = InputSpec(size=(32, 32), mean=(0,) * 3, std=(1,) * 3)


def write_photos(root, *folders, count=10):
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.new("RGB", (40, 20), (255, 51, 0)).save(root / folder / f"{number}.png")
    return root


@pytest.mark.parametrize(
    ("folders", "train", "report"),
    [
        ([""], 9, ("slice of train", 1)),
        (["2025/May", "2026"], 18, ("slice of train", 2)),
        (["train", "val", "test"], 10, ("test", 10)),
        (["set/images/train2017", "set/images/val2017"], 10, ("val", 10)),
        (["train/images", "train/masks", "valid/images", "valid/masks"], 10, ("val", 10)),
        (["images", "masks"], 9, ("slice of train", 1)),
    ],
)
def test_photos_are_found_and_those_that_report_never_train(tmp_path, folders, train, report):
    splits = read_photo_splits(write_photos(tmp_path, *folders))
    assert (len(splits.train.samples), (splits.report.source, len(splits.report.samples))) == (train, report)
    assert not {*splits.train.samples} & {*splits.report.samples}
    assert not any("masks" in path.parts for path, _ in splits.train.samples)
    assert read_scoring_photos(tmp_path, fingerprint(splits, tmp_path)) == splits.report


@pytest.mark.parametrize(
    ("folders", "is_unlabelled"),
    [
        ([""], True),
        (["cat"], False),
        (["train", "val"], True),
        (["cat", "dog"], False),
        (["", "cat", "dog"], False),
        (["train", "bus"], False),
        (["train", "test", "bus", "car"], False),
        (["train/cat", "train/dog", "test"], False),
    ],
)
def test_class_folders_are_told_from_loose_photos(tmp_path, folders, is_unlabelled):
    assert has_no_class_folders(write_photos(tmp_path, *folders, count=2)) == is_unlabelled


def test_a_letterbox_pads_below_and_bgr_comes_last(tmp_path):
    spec = SPEC.model_copy(update={"letterbox": True, "bgr": True, "mean": (0.5, 0, 0)})
    pixels = load_input(write_photos(tmp_path, "", count=1) / "0.png", spec)
    np.testing.assert_allclose(pixels[:16], np.broadcast_to([0, 0.2, 0.5], (16, 32, 3)), atol=1e-6)
    np.testing.assert_allclose(pixels[16:], np.broadcast_to(np.full(3, 114 / 255) - [0, 0, 0.5], (16, 32, 3)), 1e-6)


@pytest.mark.parametrize(
    ("shapes", "kind"),
    [
        ([(1, 10)], "Classifier"),
        ([(1, 21, 85)], "Detector"),
        ([(1, 3, 64, 64)], "Upscaler"),
        ([(1, 96, 96, 3)], "Upscaler"),
        ([(1, 21, 8, 8)], "Segmenter"),
        ([(1, 32, 32, 21)], "Segmenter"),
        ([(1, 3, 32, 32)], "Decoder"),
        ([(1, 10, 1, 1)], "Decoder"),
        ([(1, 0, 0, 4)], "Decoder"),
        ([(1, 10), (1, 4)], "Decoder"),
    ],
)
def test_the_outputs_tell_the_kind_of_model(shapes, kind):
    assert type(decoder_for(SPEC, shapes, Hints())).__name__ == kind


def test_psnr_is_against_the_photo_itself(tmp_path):
    photo = write_photos(tmp_path, "", count=1) / "0.png"
    (judge,) = decoder_for(SPEC, [(1, 3, 64, 64)], Hints()).judges([photo], tmp_path)
    output = np.broadcast_to(np.float32([245, 61, 10])[:, None, None] / 255, (1, 3, 64, 64))
    judge.add(photo, {"dense": [output]})
    assert judge.metrics()["dense"]["psnr"] == pytest.approx(20 * np.log10(25.5))


def test_a_mask_lies_where_the_crop_did():
    output = np.zeros((1, 4, 2, 2), np.float32)
    output[0, 2, :, 0] = output[0, 3, :, 1] = 1
    labels = decoder_for(SPEC, [output.shape], Hints()).labels_in_photo(output, (8, 4))
    assert labels.tolist() == [[-1, -1, 2, 2, 3, 3, -1, -1]] * 4


def test_fidelity_goes_by_the_worst_output():
    judge, exact = Fidelity(), [np.float32([1000, np.inf]), np.float32([1, 1])]
    judge.add(0, {"dense": exact, "compressed": [exact[0], np.float32([1.1, 0.9])]})
    assert judge.metrics() == {"compressed": {"snr_db": pytest.approx(20)}}


@pytest.mark.parametrize(
    ("metrics", "warning"),
    [
        ({"dense": {"top1": 0.9}, "compressed": {"top1": 0.85}}, ""),
        ({"dense": {"top1": 0.9}, "compressed": {"top1": 0.1}}, "compressed model"),
        ({"dense": {"map": 0.2}, "compressed": {"map": 0.2}, "compressed_int8": {"map": 0.0}}, "compressed int8 model"),
        ({"dense": {}, "compressed": {"agreement": 0.3}}, "compressed model"),
        ({"dense": {"metric": 5}, "compressed": {"metric": 0}}, ""),
    ],
)
def test_a_collapse_is_not_passed_over(capsys, metrics, warning):
    warn_of_collapse(metrics)
    said = capsys.readouterr().err
    assert f"collapsed in the {warning}" in said if warning else not said


def test_arrays_go_by_name_or_else_by_order(tmp_path):
    np.savez(path := tmp_path / "a.npz", mask=np.ones((4, 2)), labels=np.zeros(4), ids=np.zeros((4, 3)))
    assert [array.shape for array in read_arrays(path, ["ids", "mask"], 2).inputs] == [(4, 3), (4, 2)]
    assert [array.shape for array in read_arrays(path, [], None).inputs] == [(4, 2), (4,), (4, 3)]
    with pytest.raises(EdgekitError, match="takes the arrays ids, types, mask, and it has mask, labels, ids"):
        read_arrays(path, ["ids", "types", "mask"], 3)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.ones((4, 2)), np.ones((5, 2))], "arr_0 has 4, arr_1 has 5"),
        ([np.full((4, 2), np.nan)], "other than finite numbers"),
        ([np.array(["a", "b", "c"])], "other than finite numbers"),
        ([np.array([{}, {}, {}])], "cannot read"),
    ],
)
def test_wrong_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", *arrays)
    with pytest.raises(EdgekitError, match=message):
        read_arrays(tmp_path / "a.npz", [], None)


@pytest.mark.parametrize(
    "folders", [["documents", "images"], ["train/Images", "train/scans", "val/scans"], ["train_1", "train_2", "bus"]]
)
def test_classes_may_be_named_like_parts_of_a_data_set(tmp_path, folders):
    assert not has_no_class_folders(write_photos(tmp_path, *folders, count=2))


def test_a_class_named_train_does_not_calibrate_alone(tmp_path):
    photos = calibration_photos(write_photos(tmp_path, "train", "bus", "car"), 100)
    assert {photo.parent.name for photo in photos} == {"train", "bus", "car"}


def write_masks(root, *splits, values=(0, 1)):
    for split in splits:
        write_photos(root / split, "images", count=2)
        (root / split / "masks").mkdir()
        for number in range(2):
            Image.fromarray(np.uint8([values] * 20).repeat(20, 1)).save(root / split / "masks" / f"{number}.png")
    return root


@pytest.mark.parametrize("splits", [["test"], ["val", "test"]])
def test_masks_are_no_photos_in_data_without_a_train_folder(tmp_path, splits):
    photos = [path for path, _ in read_scoring_photos(write_masks(tmp_path, *splits), None).samples]
    assert [photo.parent.name for photo in photos] == ["images"] * 2 * len(splits)
    assert masks_of(photos, tmp_path, 255, 2)


def test_white_in_a_mask_of_two_classes_is_not_ignored_in_silence(tmp_path):
    photos = sorted(write_masks(tmp_path, "", values=(0, 255)).glob("images/*"))
    with pytest.raises(EdgekitError, match="black and white become 0 and 1"):
        masks_of(photos, tmp_path, 255, 2)


@pytest.mark.parametrize("labels", ["labels/val/0.txt", "annotations/instances_val.json"])
def test_val_reports_if_only_it_has_labels_and_strays_are_counted(tmp_path, capsys, labels):
    write_photos(tmp_path, "images/train", "images/val", "images/test", "holiday", count=3)
    (tmp_path / labels).parent.mkdir(parents=True)
    (tmp_path / labels).touch()
    assert read_photo_splits(tmp_path).report.source == read_scoring_photos(tmp_path, None).source == "val"
    assert "3 beside images/" in capsys.readouterr().err
