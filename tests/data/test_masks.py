import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from edgekit.core.errors import EdgekitError
from edgekit.data.folders import fingerprint
from edgekit.data.masks import has_masks, read_mask_splits, read_scoring_masks
from edgekit.tasks.mixture.compress import read_data
from edgekit.tasks.mixture.settings import MixtureSettings
from tests.support.images import write_colour_classes, write_scenes


@pytest.fixture
def root(tmp_path):
    return write_scenes(tmp_path / "data", 10)


def all_masks(root, ignored=255):
    splits, masks = read_mask_splits(root, ignored, None)
    return splits.labels, [
        masks.read(sample).tolist() for split in splits.by_role().values() for sample in split.samples
    ]


def change(path, edit):
    Image.fromarray(edit(np.array(Image.open(path)))).save(path)


def test_splits_are_cut_the_same_for_training_and_scoring(root, tmp_path):
    splits, _ = read_mask_splits(root, 255, None)
    paths = [{path for path, _ in split.samples} for split in splits.by_role().values()]
    assert ([*map(len, paths)], len(set.union(*paths)), splits.labels) == ([8, 1, 1], 10, ["0", "1", "2"])
    assert read_scoring_masks(root, 255, 3, fingerprint(splits, root))[0].samples[0].path in paths[2]
    assert len(read_scoring_masks(root, 255, 3, "another")[0].samples) == 10
    assert has_masks(root)
    assert not has_masks(write_colour_classes(tmp_path / "classes", 1, {"masks": (0, 0, 0), "faces": (9, 9, 9)}))


def test_splits_may_be_below_the_images_and_masks(tmp_path):
    for seed, split in enumerate(["train", "val", "test"]):
        write_scenes(tmp_path / "above" / split, 2, seed)
        for kind in ("images", "masks"):
            shutil.copytree(tmp_path / "above" / split / kind, tmp_path / "below" / kind / split)
    assert all_masks(tmp_path / "below") == all_masks(tmp_path / "above")
    for kind in ("images", "masks"):
        (tmp_path / "below" / kind / "train").rename(tmp_path / "below" / kind / "Training")
    (stray := tmp_path / "below" / "images" / "New folder").mkdir()
    assert all_masks(tmp_path / "below") == all_masks(tmp_path / "above")
    (stray / "1.jpg").touch()
    with pytest.raises(EdgekitError, match="New folder has images"):
        all_masks(tmp_path / "below")


def test_masks_under_another_name_do_not_become_a_class(root):
    (root / "masks").rename(root / "labels")
    with pytest.raises(EdgekitError, match="no masks/ beside it"):
        read_data(root, MixtureSettings())


def test_relabelling_changes_the_fingerprint(root):
    before = read_mask_splits(root, 255, None)[1].fingerprint()
    change(root / "masks" / "scène 0.png", np.fliplr)
    assert read_mask_splits(root, 255, None)[1].fingerprint() != before


def in_palette(mask):
    mask.putpalette(bytes(reversed(range(256))) * 3)
    return mask


@pytest.mark.parametrize(
    "store",
    [
        in_palette,
        lambda mask: mask.convert("RGB"),
        lambda mask: mask.convert("RGBA"),
        lambda mask: mask.convert("I;16"),
    ],
)
def test_masks_as_tools_save_them(root, store):
    clean = all_masks(root)
    for path in list((root / "masks").iterdir()):
        stored = store(Image.open(path).copy())
        path.unlink()
        stored.save(path.with_name(unicodedata.normalize("NFD", path.stem) + ".PNG"))
    (root / "masks" / "Thumbs.db").touch()
    (root / "masks").rename(root / "Masks")
    assert all_masks(root) == clean


def test_class_names_as_windows_saves_them(root):
    (root / "Classes.TXT").write_bytes("route\r\n forêt \r\nciel\r\nmer\r\n\r\n".encode("utf-8-sig"))
    assert all_masks(root)[0] == ["route", "forêt", "ciel", "mer"]


def test_the_ignored_label_may_follow_the_classes(root):
    clean = all_masks(root)
    for path in (root / "masks").iterdir():
        change(path, lambda mask: np.minimum(mask, 3))
    assert all_masks(root, ignored=3) == clean


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda mask: mask[:, :-1], "is 49x34, and its image is 50x34"),
        (lambda mask: np.where(mask == 2, 77, mask), "has the label 77, but the classes are 0 to 2"),
        (lambda mask: np.dstack([mask, mask, mask // 2]), "it has colours"),
    ],
)
@pytest.mark.parametrize("number", [0, 7])
def test_a_bad_mask_is_named(root, edit, message, number):
    change(root / "masks" / f"scène {number}.png", edit)
    with pytest.raises(EdgekitError, match=rf"scène {number}\.png.*{message}"):
        all_masks(root)


def test_other_mistakes_name_their_cause(root):
    with pytest.raises(EdgekitError, match="has the label 2, but the classes are 0 to 1"):
        read_mask_splits(root, 255, 2)
    for path in (root / "masks").iterdir():
        change(path, lambda mask: np.where(mask > 0, 255, mask))
    with pytest.raises(EdgekitError, match="black and white"):
        all_masks(root)
    Image.open(path).save(path.with_suffix(".jpg"))
    with pytest.raises(EdgekitError, match="differ only in their extensions"):
        all_masks(root)
    path.unlink()
    with pytest.raises(EdgekitError, match="save masks as PNG"):
        all_masks(root)
    path.with_suffix(".jpg").unlink()
    with pytest.raises(EdgekitError, match=f"{path.stem}.jpg has no mask"):
        all_masks(root)


def test_a_wrapped_data_set_with_an_unlabelled_test_split(tmp_path, capsys):
    for seed, (clean, messy) in enumerate({"train": "training_set/training_set", "val": "dev"}.items()):
        write_scenes(tmp_path / "clean" / clean, 4, seed)
        write_scenes(tmp_path / "zip" / "roads" / messy, 4, seed)
    root = tmp_path / "zip" / "roads"
    shutil.rmtree(write_scenes(root / "test", 3) / "masks")
    (root / "dev" / "masks" / "spare.png").touch()
    (root / "classes.txt").write_text("road\nwood\nsky")
    assert has_masks(tmp_path / "zip")
    assert all_masks(tmp_path / "zip") == (["road", "wood", "sky"], all_masks(tmp_path / "clean")[1])
    said = " ".join(capsys.readouterr().err.split())
    assert all(part in said for part in ("wood 3 1 4", "skipped 4 files", "3 unlabelled", "1 a mask without an image"))
    assert read_scoring_masks(tmp_path / "zip", 255, 3, None)[0].source == "val"
    assert "skipped 12 files" in capsys.readouterr().err


def test_scoring_masks_on_data_without_any_names_the_cause(tmp_path):
    with pytest.raises(EdgekitError, match="no images/ with masks/"):
        read_scoring_masks(write_colour_classes(tmp_path, 1), 255, 3, None)
