"""Nothing here decodes an image, so empty files serve."""

import re

import pytest
from PIL import Image

from edgekit.core.errors import EdgekitError
from edgekit.data.folders import check_readable, class_names, fingerprint, read_scoring_split, read_splits

SLICE = "slice of train"


def touch(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return root


def fill(root, *folders, classes=("cat", "dog"), count=10):
    return touch(root, *(f"./{folder}/{name}/{n}.jpg" for folder in folders for name in classes for n in range(count)))


def places(splits, root):
    """Of each role: the folders above its class folders."""
    return [
        "|".join(sorted({path.parent.parent.relative_to(root).as_posix() for path, _ in split.samples}))
        for split in splits.by_role().values()
    ]


@pytest.mark.parametrize(
    ("train", "choose", "report"),
    [
        ("training_set", "training_set", "test_set"),
        ("seg_train/seg_train", "seg_train/seg_train", "seg_test/seg_test"),
        ("seg_train/seg_train",) * 3,
        ("Train", "Valid", "Test"),
        ("train2017", "val2017", "test2017"),
        ("TrainingData", "Validation Images", "testset"),
        ("CIFARTrain", "CIFARTrain", "CIFARTest"),
        ("1. train", "2. val", "3. test"),
        ("pets_train", "pets_train", "test"),
        ("train", "train", "eval"),
        ("train", "train", "dev"),
        ("train", "dev", "eval"),
        ("train", "eval", "test"),
        ("train", "val", "evaluation"),
        ("archive/pets/train", "archive/pets/val", "archive/pets/test"),
        ("train/train", "train/train", "train/val"),
        ("train/images", "train/images", "val/images"),
        ("PetImages",) * 3,
        ("dog",) * 3,
    ],
)
def test_layouts_as_people_have_them(tmp_path, train, choose, report):
    touch(fill(tmp_path, train, choose, report), "__MACOSX/a/._0.jpg", "docs/README.md")
    splits = read_splits(tmp_path)
    assert splits.labels == class_names(tmp_path) == ["cat", "dog"]
    assert places(splits, tmp_path) == [train, choose, report]
    assert read_scoring_split(tmp_path, splits.labels, fingerprint(splits, tmp_path)) == splits.report


def test_splits_may_be_inside_the_classes(tmp_path):
    splits = read_splits(fill(tmp_path, "cat", "dog", classes=("train", "test")))
    assert {(path.parts[-3:-1], label) for path, label in splits.report.samples} == {
        (("cat", "test"), 0),
        (("dog", "test"), 1),
    }
    assert len(splits.train.samples) == 18


def test_a_class_with_nothing_held_out_leaves_the_others_splits_in_use(tmp_path, capsys):
    fill(fill(tmp_path, "cat", "dog", classes=("train", "test")), "fox", classes=["train"])
    splits = read_splits(tmp_path)
    assert [path.parent.name for path, _ in splits.report.samples] == ["test"] * 20
    assert [path.parent.name for path, _ in splits.train.samples] == ["train"] * 27
    read_splits(fill(tmp_path, "", classes=["owl"]))
    assert "owl has no train folder, as another class has" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["test", "test_images", "test1"])
def test_a_class_that_may_be_unlabelled_images_gets_a_warning(tmp_path, capsys, name):
    assert read_splits(fill(tmp_path, "", classes=["cat", "train", "tram", name])).labels[1] == name
    assert f"warning: {tmp_path / name} is trained as a class" in capsys.readouterr().err


@pytest.mark.parametrize(
    "folders",
    [
        ["steam_train", "test_tube"],
        ["bullet train/images", "test tube/images", "bus/images"],
        ["invalid", "valid"],
        ["dev/2020", "ops/2020"],
        ["test1", "test2"],
        ["bus", "train", "train/more"],
        ["with_mask", "without_mask"],
    ],
)
def test_classes_may_sound_like_splits(tmp_path, folders):
    assert read_splits(fill(tmp_path, "", classes=folders)).labels == sorted({name.split("/")[0] for name in folders})


@pytest.mark.parametrize("folder", ["test", "test/test", "test/unknown", "test1"])
def test_an_unlabelled_test_folder_is_counted_and_left_out(tmp_path, capsys, folder):
    splits = read_splits(touch(fill(tmp_path, "train", "val"), f"{folder}/1.jpg", f"{folder}/2.jpg"))
    assert (splits.choose.source, splits.report.source) == (SLICE, "val")
    assert "2 unlabelled" in capsys.readouterr().err
    assert read_scoring_split(tmp_path, splits.labels) == splits.report


def test_every_file_is_used_or_counted(tmp_path, capsys):
    fill(tmp_path, "zip/train", "zip/test", "zip/train_old")
    strays = ["cover.jpg", "zip/a.png", "zip/train/b.png", "zip/train/cat/0.HEIC", "zip/train/fox/1.CR2", ".git/a/b"]
    touch(tmp_path, *strays, "zip/train_old/notes.txt", "zip/train/owl/0.jpg", "zip/train/cat/10.jpg")
    (tmp_path / "zip/train/dog/gone.jpg").symlink_to("nowhere")
    read_splits(tmp_path)
    assert capsys.readouterr().err.replace(str(tmp_path), "D").splitlines() == [
        "D has 42 images of 3 classes",
        "  class           train    validation (slice of train)    test",
        "  cat                10                              1      10",
        "  dog                 9                              1      10",
        "  owl                 1                              0       0",
        "  (all images)       20                              2      20",
        "warning: validation (slice of train) has no images of owl",
        "warning: test has no images of owl",
        "skipped 28 files:",
        "  1 hidden: D/.git",
        "  1 beside the folder that holds the data: D",
        "  1 beside the splits' folders: D/zip",
        "  2 not in an image format that edgekit reads: D/zip/train/fox/1.CR2, D/zip/train_old/notes.txt",
        "  20 in a folder that is none of the splits: D/zip/train_old",
        "  1 in no class folder: D/zip/train",
        "  1 also there in a more common format: D/zip/train/cat/0.HEIC",
        "  1 a broken link: D/zip/train/dog/gone.jpg",
        "warning: folders without images are left out: D/zip/train/fox",
    ]
    read_scoring_split(tmp_path, ["cat", "dog", "owl"])
    assert re.search(r"(?s)scoring on 20 images.*skipped 50 files", capsys.readouterr().err)


def test_many_classes_are_summed_up_and_names_cannot_steer_the_terminal(tmp_path, capsys):
    read_splits(
        fill(fill(tmp_path, "", classes=[f"n{n}" for n in range(200)], count=4), "", classes=["\x1b[2J"], count=3)
    )
    lines = capsys.readouterr().err.splitlines()
    assert (len(lines), lines[7].split(), lines[-2].split()) == (
        14,
        ["(191", "others)", "382", "191", "191"],
        ["\\x1b[2J", "1", "1", "1"],
    )


def test_links_are_followed_once_and_never_in_a_loop(tmp_path, capsys):
    root = touch(fill(tmp_path / "data", ""), "cat/2020/a.jpg", "../disk/b.jpg")
    links = {"cat/more": "../../disk", "cat/latest": "2020", "cat/dogs": "../dog", "cat/up": "..", "all": "."}
    for link, target in (links | {"../disk/back": root, "dog/self": "self"}).items():
        (root / link).symlink_to(target)
    splits = read_splits(root)
    names = sorted(path.name for split in splits.by_role().values() for path, label in split.samples if label == 0)
    assert (splits.labels, names) == (["cat", "dog"], [*(f"{n}.jpg" for n in range(10)), "a.jpg", "b.jpg"])
    said = capsys.readouterr().err
    assert all(count in said for count in ("3 a link that loops", "2 a link to a folder that", "1 a broken link"))


def test_a_class_in_any_photo_format_is_read(tmp_path):
    suffixes = ["HEIC", "avif", "heif", "jp2", "qoi", "tga"]
    for suffix in suffixes:
        (tmp_path / suffix).mkdir()
        Image.new("RGB", (16, 16), "red").save(first := tmp_path / suffix / f"0.{suffix}")
        for copy in "12":
            first.with_stem(copy).write_bytes(first.read_bytes())
    splits = read_splits(tmp_path)
    check_readable(splits.train.samples)
    assert splits.labels == suffixes


def test_a_class_may_be_spelt_another_way_in_another_split(tmp_path):
    fill(fill(tmp_path, "train", classes=["sea lion", "zebra"]), "val", classes=["Zebra", "Sea_Lion"], count=1)
    assert [(path.parent.name, label) for path, label in read_splits(tmp_path).report.samples] == [
        ("Sea_Lion", 0),
        ("Zebra", 1),
    ]


def test_one_class_of_a_model_is_no_wrapper(tmp_path):
    split = read_scoring_split(fill(tmp_path, "dog", classes=["pug", "husky"]), ["cat", "dog"])
    assert [label for _, label in split.samples] == [1] * 20


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["train", "test1"], "no class folders in .*train, only 10 loose images"),
        (["cars_train", "cars_test"], "no class folders"),
        (["train2014/a", "train2014/b", "train2017/a", "train2017/b"], "could both be the train split"),
        (["lernen/a", "lernen/b", "test/a", "test/b"], "no train folder, only test; move lernen"),
        (["a", "b", "flowers/a", "flowers/b"], "flowers has a folder for every class beside it"),
        (["train", "train_masks"], "look like images and their masks"),
    ],
)
def test_a_layout_that_would_train_the_wrong_classes_is_refused(tmp_path, folders, message):
    with pytest.raises(EdgekitError, match=message):
        read_splits(fill(tmp_path, "", classes=folders))


def test_an_error_says_what_was_skipped(tmp_path):
    touch(fill(tmp_path, "", classes=["cat"]), *(f"dog/{n}.NEF" for n in range(5)))
    with pytest.raises(EdgekitError, match=r"has one class.*without images.*dog.*5 \.nef"):
        read_splits(tmp_path)


def test_splits_under_unknown_names_get_a_warning(tmp_path, capsys):
    read_splits(fill(tmp_path, "lernen", "prüfen"))
    assert "every class has the subfolders cat, dog" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("folders", "released"),
    [
        ([""], "76523b62726231af"),
        (["Train", "val", "extra"], "cba246fc3db85c32"),
        (["train", "val", "test", "dev", "eval"], "8025b3fd84acfdc2"),
    ],
)
def test_fingerprints_are_those_of_released_checkpoints(tmp_path, folders, released):
    touch(fill(tmp_path, *folders), *(f"./{folders[0]}/cat/{name}" for name in ("1/a.png", "1 b.png", "1.heic")))
    assert fingerprint(read_splits(tmp_path), tmp_path).startswith(released)


@pytest.mark.parametrize(
    ("beside", "warning"),
    [("raw/0.NEF", "finds no images in raw beside it"), ("samples/0.jpg", "images counts as one class")],
)
def test_a_level_that_may_be_the_wrong_one_gets_a_warning(tmp_path, capsys, beside, warning):
    read_splits(touch(fill(tmp_path, "images"), beside))
    assert warning in capsys.readouterr().err
