import unicodedata

import pytest

from edgekit.core.errors import EdgekitError
from edgekit.data.folders import check_readable, fingerprint, read_scoring_split, read_splits
from tests.support.images import write_colour_classes


@pytest.mark.parametrize(
    ("folders", "choose", "report"),
    [
        (["train", "val", "test"], "val", "test"),
        (["Train", "validation"], "slice of train", "val"),
        (["train", "test"], "slice of train", "test"),
        (["train"], "slice of train", "slice of train"),
        ([""], "slice of train", "slice of train"),
    ],
)
def test_choices_and_scores_never_share_an_image(tmp_path, folders, choose, report):
    for folder in folders:
        write_colour_classes(tmp_path / folder)
    splits = read_splits(tmp_path)
    paths = [path for split in splits.by_role().values() for path, _ in split.samples]
    assert (splits.choose.source, splits.report.source) == (choose, report)
    assert len(paths) == len(set(paths)) == 36 * len(folders)
    assert all(path.parent.name == splits.labels[label] for path, label in splits.report.samples)
    assert read_scoring_split(tmp_path, splits.labels, fingerprint(splits, tmp_path)) == splits.report


def test_a_class_may_be_called_train(tmp_path):
    assert read_splits(write_colour_classes(tmp_path, classes={"bus": 0, "train": 0})).labels == ["bus", "train"]


def test_what_file_managers_leave_behind_changes_nothing(tmp_path):
    clean = read_splits(write_colour_classes(tmp_path))
    for stray in ["red/.DS_Store", "red/._0.png", "red/Thumbs.db", "notes.txt", "__MACOSX/red/0.png", ".cache/0.png"]:
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).write_bytes(b"not an image")
    assert read_splits(tmp_path) == clean


def test_upper_case_extensions_and_both_spellings_of_an_accent(tmp_path):
    for split, form in [("train", "NFC"), ("val", "NFD")]:
        write_colour_classes(tmp_path / split, classes={unicodedata.normalize(form, "café"): 0, "thé vert": 255})
    for path in list(tmp_path.rglob("*.png")):
        path.rename(path.with_suffix(".PNG"))
    splits = read_splits(tmp_path)
    assert splits.labels == ["café", "thé vert"]
    assert len(splits.report.samples) == 24


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "no images in"),
        ({"": {"only": 0}}, "has one class"),
        ({"": {"a": 0, "caf\udce9": 0}}, "not UTF-8"),
        ({"val": {"a": 0, "b": 0}}, "no train folder"),
        ({"train": {"a": 0, "b": 0}, "val": {"a": 0, "c": 0}}, "not among those trained on: c"),
        ({"train": {"a": 0, "b": 0}, "val": {"a": 0}, "valid": {"a": 0}}, "could both be the val split"),
    ],
)
def test_a_bad_layout_is_explained(tmp_path, layout, message):
    for folder, classes in layout.items():
        write_colour_classes(tmp_path / folder, 4, classes)
    with pytest.raises(EdgekitError, match=message):
        read_splits(tmp_path)


def test_too_few_images_are_refused(tmp_path):
    with pytest.raises(EdgekitError, match="at least three"):
        read_splits(write_colour_classes(tmp_path, per_class=2))


def test_unreadable_images_are_listed_together(tmp_path):
    samples = read_splits(write_colour_classes(tmp_path)).train.samples
    for path, _ in samples[:2]:
        path.write_bytes(b"")
    with pytest.raises(EdgekitError, match="2 of 30 images") as raised:
        check_readable(samples)
    assert all(str(path) in str(raised.value) for path, _ in samples[:2])
