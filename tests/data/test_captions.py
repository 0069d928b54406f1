import csv
import json
import re

import pytest

from edgekit import EdgekitError
from edgekit.tasks.captioning.data import read_caption_splits, read_scoring_captions
from edgekit.tasks.captioning.vocabulary import MOST_WORDS, Vocabulary, to_words
from edgekit.tasks.captioning.words import END, LONGEST, UNKNOWN
from tests.support.captions import write_coco, write_csv, write_karpathy


def contents(source):
    splits = read_caption_splits(source).by_role()
    return {role: [(path.name, captions) for path, captions in split.images] for role, split in splits.items()}


@pytest.fixture
def root(tmp_path):
    return write_csv(tmp_path / "csv")


def test_every_format_gives_the_same_splits(root, tmp_path):
    expected = contents(root)
    assert [len(images) for images in expected.values()] == [24, 6, 6]
    assert expected["report"][0] == (
        "test 0é.png",
        [("look", "one", "red", "ripe", "tomato")] * 3 + [("the", "ripe", "tomato", "is", "red")],
    )
    assert contents(root / "captions.csv") == expected
    assert contents(write_karpathy(tmp_path / "karpathy")) == expected
    assert contents(write_coco(tmp_path / "coco")) == expected


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("image,caption", "Image ; Caption").replace(".png,", ".png; "),
        lambda text: text.replace("image,", "image\t").replace(".png,", ".png\t"),
        lambda text: "\n" + text.replace("\n", ",,\n") + ",,\n\n",
        lambda text: text.replace("é", "e\u0301").replace("\ntrain", "\nimages\\train"),
    ],
)
def test_a_csv_as_people_save_it(root, resave):
    expected, file = contents(root), root / "captions.csv"
    file.write_bytes(resave(file.read_text(encoding="utf-8")).encode())
    assert contents(root) == expected


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (5, "gone.png,A cat", "'gone.png' is not in"),
        (5, "val 0é.png,", "is empty"),
        (5, "val 0é.png", "is empty"),
        (5, "val 0é.png,...", "has no words"),
        (5, ",A cat", "no image is named"),
        (5, "val 0é.png,A cat, asleep", "more fields"),
        (5, 'val 0é.png,"A cat', "quote"),
        (1, "image,description", "no column is named 'caption'"),
        (1, "image,caption,caption", "two columns"),
    ],
)
def test_a_bad_row_is_named_with_its_line(root, line, text, message):
    lines = (root / "captions.csv").read_text(encoding="utf-8").splitlines()
    lines[line - 1] = text
    (root / "captions.csv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(EdgekitError, match=rf"captions\.csv, line {line}: .*{re.escape(message)}"):
        read_caption_splits(root)


def test_another_encoding_is_refused_by_name(root):
    (root / "captions.csv").write_bytes((root / "captions.csv").read_text(encoding="utf-8").encode("cp1252"))
    with pytest.raises(EdgekitError, match="line 2: the text is not UTF-8"):
        read_caption_splits(root)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"caption": ""}, "is empty"), ({"caption": None}, "not text"), ({"image_id": 999}, "no image has the id")],
)
def test_a_bad_json_entry_is_named_with_its_line(tmp_path, change, message):
    file = write_coco(tmp_path) / "annotations" / "captions_train2017.json"
    content = json.loads(file.read_bytes())
    content["annotations"][2]["caption"] = 'Braces } and "quotes\\" { in a text'
    content["annotations"][7] = {"here": 1} | content["annotations"][7] | change
    file.write_text(text := json.dumps(content, indent=1))
    line = text[: text.index('"here"')].count("\n")
    with pytest.raises(EdgekitError, match=rf"captions_train2017\.json, line {line}: .*{message}"):
        read_caption_splits(file)


def test_flickrs_own_layouts(root):
    expected = contents(root)
    (root / "train.txt").unlink()
    (root / "val.txt").rename(root / "Flickr_8k.devImages.txt")
    with (root / "captions.csv").open(encoding="utf-8") as file:
        rows = [f'{name}| 0| "{text[:3]}" {text[3:]}' for name, text in list(csv.reader(file))[1:]]
    (root / "captions.csv").unlink()
    text = "\n".join(["image_name| comment_number| comment", *rows]).replace('"Loo" k', '"Look"')
    (root / "results.csv").write_text(text, encoding="utf-8")
    assert contents(root) == expected


def test_images_of_one_name_are_told_apart_by_their_split(tmp_path):
    for split in ("train", "val", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "1.jpg").touch()
        (tmp_path / f"{split}.csv").write_text("image,caption\n1.jpg,A cat")
    assert read_caption_splits(tmp_path).choose.images[0].path == tmp_path / "val" / "1.jpg"
    with pytest.raises(EdgekitError, match="give its folder too"):
        read_caption_splits(tmp_path / "train.csv")


@pytest.mark.parametrize("folder", ["annotations", "Flickr8k_text"])
def test_captions_and_lists_may_have_their_own_folder(root, folder):
    expected = contents(root)
    (root / folder).mkdir()
    for file in list(root.glob("*.*")):
        file.rename(root / folder / file.name)
    assert contents(root) == contents(root / folder / "captions.csv") == expected


def test_kaggles_description_is_not_taken_for_captions(root):
    expected = contents(root)
    (root / "captions.csv").rename(root / "data.csv")
    (root / "dataset-metadata.json").write_text("{}")
    assert contents(root) == expected


def test_no_splits_file_is_passed_over(tmp_path):
    for number, name in enumerate(["train.csv", "val.csv", "test_captions.csv"]):
        (tmp_path / f"{number}.jpg").touch()
        (tmp_path / name).write_text(f"image,caption\n{number}.jpg,A cat")
    assert [images[0][0] for images in contents(tmp_path).values()] == ["0.jpg", "1.jpg", "2.jpg"]
    (tmp_path / "train.csv").rename(tmp_path / "captions.csv")
    with pytest.raises(EdgekitError, match="name one of them"):
        contents(tmp_path)


def test_a_json_file_beside_a_csv_is_not_passed_over(root):
    (root / "captions.csv").rename(root / "train.csv")
    (root / "more.json").write_text("{}")
    with pytest.raises(EdgekitError, match=r"more\.json, train\.csv; name one of them"):
        contents(root)


def test_an_image_in_two_splits_is_refused(root):
    (root / "val.txt").write_text("train 3é.png", encoding="utf-8")
    with pytest.raises(EdgekitError, match=r"val\.txt, line 1: .* both train and val"):
        read_caption_splits(root)


def test_without_splits_both_are_cut_from_the_data_and_eval_finds_the_same(root):
    for file in root.glob("*.txt"):
        file.unlink()
    splits = read_caption_splits(root)
    paths = [image.path for split in splits.by_role().values() for image in split.images]
    assert len(set(paths)) == len(paths) == 36
    assert read_scoring_captions(root, splits.fingerprint()) == splits.report
    assert len(read_scoring_captions(root, "other data").images) == 36


def test_words():
    assert to_words("A dog\u2019s well-worn <b>ball</b> - CAFE\u0301!\n") == (
        "a",
        "dog's",
        "well-worn",
        "b",
        "ball",
        "b",
        "café",
    )
    assert to_words("dog\xadgy a\u200cb c\u200bd") == ("doggy", "a\u200cb", "c", "d")
    assert to_words("नमस्ते दुनिया") == ("नमस्ते", "दुनिया")


def test_the_vocabulary_and_the_captions_have_limits():
    vocabulary = Vocabulary([("common",), (*tuple(f"w{n}" for n in range(MOST_WORDS)), "common")])
    assert (len(vocabulary.words), vocabulary.words[2]) == (MOST_WORDS, "common")
    assert vocabulary.encode(("common", "unheard")) == [2, UNKNOWN, END]
    assert vocabulary.encode(("common",) * 100) == [2] * (LONGEST - 1) + [END]


@pytest.mark.parametrize(
    "titles", ['"My photos; all of them\n\n', "Captions,,\nExported 1 May, by me,\n,,\n", "sep=,\n"]
)
def test_titles_above_the_header_are_passed_over_and_lines_keep_their_numbers(root, titles):
    expected, file = contents(root), root / "captions.csv"
    file.write_text(text := titles + file.read_text(encoding="utf-8"), encoding="utf-8")
    assert contents(root) == expected
    file.write_text(f"{text}gone.png,A cat", encoding="utf-8")
    with pytest.raises(EdgekitError, match=f"line {len(text.splitlines()) + 1}: the image 'gone.png'"):
        contents(root)
    file.write_text(text.replace("image,caption", "image,story"), encoding="utf-8")
    with pytest.raises(EdgekitError, match=r"no column is named 'caption'.*found 'image', 'story'"):
        contents(root)


def test_a_wrapped_data_set_with_an_eval_list_and_strays(root, capsys):
    expected = contents(root)
    (root / "test.txt").rename(root / "eval.txt")
    (root / "images" / "new.HEIC").touch()
    (root / "train_list.txt").touch()
    capsys.readouterr()
    assert contents(root.parent) == expected
    said = capsys.readouterr().err
    assert all(part in said for part in ("train: 24 images with 96", "skipped 2 files", "1 without a caption"))
    (root / "train.txt").write_text("train 0é.png", encoding="utf-8")
    read_scoring_captions(root, None)
    said = capsys.readouterr().err
    assert all(part in said for part in ("23 in none of the splits' lists", "7 not in the split that reports"))


@pytest.mark.parametrize("table", ["id,image\n1,2.jpg", "image,caption\n2.jpg,"])
def test_a_test_table_without_captions_is_left_out(tmp_path, capsys, table):
    for number in range(4):
        (tmp_path / f"{number}.jpg").touch()
    (tmp_path / "train.csv").write_text("image,caption\n0.jpg,A cat\n3.jpg,A dog")
    (tmp_path / "eval.csv").write_text("image,caption\n1.jpg,A cat")
    (tmp_path / "test.csv").write_text(table)
    assert contents(tmp_path)["report"] == [("1.jpg", [("a", "cat")])]
    assert "1 without a caption" in capsys.readouterr().err


def test_a_test_list_without_captions_is_left_out(root, capsys):
    lines = (root / "captions.csv").read_text(encoding="utf-8").splitlines()
    (root / "captions.csv").write_text("\n".join(line for line in lines if not line.startswith("test")), "utf-8")
    assert read_caption_splits(root).report.source == "val"
    assert "6 without a caption" in capsys.readouterr().err


def test_an_empty_list_gets_a_warning(root, capsys):
    (root / "val.txt").write_text("\n")
    assert read_caption_splits(root).choose.source == "slice of train"
    assert "val.txt lists no images" in capsys.readouterr().err
