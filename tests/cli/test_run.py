import json
import os
import pickle
import shutil

import pytest
from PIL import Image

import edgekit
from edgekit.api.run import IncompleteRunError


@pytest.fixture
def photo(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(data / "val" / "red" / "0.png", "a.png")


@pytest.mark.parametrize("kind", ["mixture", "captioner", "segmenter"])
def test_a_bad_file_costs_only_its_own_result(edgekit_command, request, photo, tmp_path, kind):
    folder, odd = request.getfixturevalue(kind).folder, os.fsdecode(b"caf\xe9 \x1b[2J\xc2\x9b.heic")
    Image.open(photo).save(odd)
    (tmp_path / "bad.jpg").write_text("hi")
    files = [photo, "bad.jpg", odd, "gone.jpg"]
    clean = edgekit_command("run", folder, photo, odd, "--json")
    assert (clean.exit_code, [result["file"] for result in json.loads(clean.stdout_bytes)]) == (0, [photo, odd])
    as_json, as_text = (edgekit_command("run", folder, *files, *flags) for flags in (["--json"], []))
    assert (as_json.exit_code, as_json.stdout, as_text.exit_code) == (1, clean.stdout, 1)
    assert [line.split(": ")[0] for line in as_text.stdout.splitlines()] == [photo, r"caf\xe9 \x1b[2J\x9b.heic"]
    assert not set("\x1b\x9b") & set(as_json.stdout + as_text.stdout)
    assert all(part in as_json.stderr for part in ("2 of 4 files", "bad.jpg", "gone.jpg"))
    with pytest.raises(IncompleteRunError) as raised:
        edgekit.run(folder, files)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.predictions, list(error.failures)) == (edgekit.run(folder, [photo, odd]), ["bad.jpg", "gone.jpg"])


def test_masks_replace_only_an_earlier_runs_untouched_masks(segmenter, photo, tmp_path, scenes):
    def paint(*others):
        return edgekit.run(segmenter.folder, [photo, *others], output=".")[0].mask

    Image.new("L", (16, 16)).save("a.mask.png")
    (tmp_path / "a-2.mask.png").symlink_to("elsewhere")
    own = (tmp_path / "a.mask.png").read_bytes()
    assert paint() == "a-3.mask.png"
    shutil.copy(scenes / "val" / "images" / "scène 0.jpg", photo)
    assert (paint(), Image.open("a-3.mask.png").size) == ("a-3.mask.png", (50, 34))
    assert paint("a-3.mask.png") == "a-4.mask.png"
    edited = Image.open("a-3.mask.png").copy()
    edited.putpixel((0, 0), 7)
    edited.save("a-3.mask.png")
    assert paint() == "a-4.mask.png"
    assert ((tmp_path / "a.mask.png").read_bytes(), (tmp_path / "elsewhere").exists()) == (own, False)


@pytest.mark.parametrize(("output", "message"), [("", "output is empty"), ("a.png", "it is not a folder")])
def test_masks_need_a_folder(segmenter, photo, output, message):
    with pytest.raises(edgekit.EdgekitError, match=message):
        edgekit.run(segmenter.folder, photo, output=output)
