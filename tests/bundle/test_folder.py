import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgekit.bundle.folder import check_destination, open_bundle, publish, staging_folder
from edgekit.bundle.manifest import Compression, InputSpec, Manifest
from edgekit.core.errors import EdgekitError
from tests.support.killing import is_killed_at
from tests.support.limits import files_of_at_most

MANIFEST = Manifest(
    method="pattern",
    input=InputSpec(size=(8, 8), mean=(0.5,), std=(0.5,)),
    labels=["café", "thé"],
    compression=Compression(rate=8, whole_model_rate=7, layers={}),
)


def write(destination, **contents):
    with staging_folder(destination) as staged:
        for name, text in contents.items():
            (staged / name).write_text(text)
        return publish(staged, MANIFEST, destination)


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bundle_opens_as_it_was_written(tmp_path):
    written = write(tmp_path / "new" / "bundle", model="one")
    assert open_bundle(written.folder) == written
    assert written.file("model").read_text() == "one"


def test_replacing_drops_the_old_files_and_keeps_the_users_own(tmp_path):
    folder = write(tmp_path / "bundle", model="one", outdated="x").folder
    (folder / "notes").mkdir()
    (folder / "notes" / "model").write_text("mine")
    assert write(folder, model="two").file("model").read_text() == "two"
    assert sorted(map(str, snapshot(tmp_path))) == ["bundle/manifest.json", "bundle/model", "bundle/notes/model"]


def test_the_users_files_stay_the_very_same_and_need_no_room(tmp_path, monkeypatch):
    folder = write(tmp_path / "bundle", model="one").folder
    (folder / "notes").mkdir()
    (folder / "video").write_bytes(bytes(100_000))
    (folder / "link").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    monkeypatch.chdir(folder / "notes")
    with (folder / "log.txt").open("w") as log, files_of_at_most(10_000):
        mine = [folder, *(folder / name for name in ("notes", "video", "link", "pipe", "log.txt"))]
        before = [path.lstat().st_ino for path in mine]
        check_destination(Path(".."))
        assert write(Path(".."), model="two").file("model").read_text() == "two"
        log.write("written afterwards")
    assert [path.lstat().st_ino for path in mine] == before
    assert (Path.cwd(), (folder / "log.txt").read_text()) == (folder / "notes", "written afterwards")


def test_a_users_file_under_a_name_that_the_bundle_needs_is_set_aside(tmp_path, capsys):
    folder = write(tmp_path / "bundle", **{"recipe.toml": "old", "outdated": "old"}).folder
    for name in ("recipe.toml", "outdated", "model.onnx", "model.yours.onnx"):
        (folder / name).write_text(f"my {name}")
    (folder / "sample").mkdir()
    (folder / "sample" / "photo").write_text("my photo")
    write(folder, **dict.fromkeys(["recipe.toml", "model.onnx", "sample"], "new"))
    assert {str(path): text.decode() for path, text in snapshot(folder).items() if path.stem != "manifest"} == {
        **dict.fromkeys(["recipe.toml", "model.onnx", "sample"], "new"),
        "recipe.yours.toml": "my recipe.toml",
        "outdated": "my outdated",
        "model.yours.onnx": "my model.yours.onnx",
        "model.yours2.onnx": "my model.onnx",
        "sample.yours/photo": "my photo",
    }
    assert f"your own file is now {folder / 'recipe.yours.toml'}" in capsys.readouterr().err


@pytest.mark.parametrize("is_first", [True, False])
def test_a_kill_at_any_step_loses_nothing_and_the_next_run_tidies_up(tmp_path_factory, monkeypatch, is_first):
    monkeypatch.setattr("tempfile.tempdir", str(system := tmp_path_factory.mktemp("system")))
    monkeypatch.setattr("os.fsync", lambda _: None)
    seen = set()
    for step in itertools.count():
        (folder := tmp_path_factory.mktemp("out") / "bundle").mkdir()
        if not is_first:
            write(folder, model="one", other="one", outdated="one")
        for name in ("notes", "added"):
            (folder / name).write_text(f"my {name}")
        if not is_killed_at(step, lambda folder=folder: write(folder, model="two", other="two", added="two")):
            break
        assert (folder / "notes").read_text() == "my notes"
        try:
            bundle = open_bundle(folder)
            seen.add(tuple(bundle.file(name).read_text() for name in bundle.manifest.files))
        except EdgekitError as error:
            seen.add(str(error).removeprefix(str(folder)))
        write(folder, model="three", added="three")
        assert sorted(os.listdir(folder)) == ["added", "added.yours", "manifest.json", "model", "notes"]
        assert (folder / "added.yours").read_text() == "my added"
        assert [*folder.parent.iterdir(), *system.iterdir()] == [folder]
    assert seen == {" is not a bundle: it has no manifest.json" if is_first else ("one",) * 3, ("two",) * 3}


def test_a_folder_with_only_logs_and_a_file_managers_files_counts_as_empty(tmp_path):
    names = [".DS_Store", "._notes", "Thumbs.db", "desktop.ini", "log.txt", "train-log.txt", "run.log", "nohup.out"]
    for name in names:
        (tmp_path / name).write_text("mine")
    (tmp_path / "from tee").touch()
    stdout = os.dup(1)
    with (tmp_path / "result").open("w") as result:
        print("from an earlier command", file=result, flush=True)
        os.dup2(result.fileno(), 1)
        try:
            check_destination(tmp_path)
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
    (tmp_path / "from tee").write_text("progress")
    write(tmp_path, model="one")
    assert set(os.listdir(tmp_path)) == {*names, "from tee", "result", "model", "manifest.json"}


def test_a_second_writer_is_turned_away(tmp_path):
    with staging_folder(tmp_path / "bundle") as staged, ThreadPoolExecutor(1) as pool:
        with pytest.raises(EdgekitError, match="another run of edgekit is using"):
            pool.submit(write, tmp_path / "." / "bundle", model="two").result()
        pool.submit(write, tmp_path / "beside", model="two").result()
        assert staged.exists()


def test_a_failure_to_move_the_new_bundle_in_leaves_the_old_bundle(tmp_path, monkeypatch):
    write(tmp_path / "bundle", model="one")
    before, rename = snapshot(tmp_path), Path.rename

    def failing(path, target):
        if path.parent != tmp_path and path.name == "bundle":
            raise OSError("No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(EdgekitError, match="No space left"):
        write(tmp_path / "bundle", model="two")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["photo.jpg", "manifest.json", "catalog.txt"])
def test_a_folder_that_is_not_a_bundle_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(EdgekitError, match="will not replace"):
        check_destination(tmp_path)


def test_a_changed_file_is_refused(tmp_path):
    bundle = write(tmp_path / "bundle", model="one")
    (bundle.folder / "model").write_text("two")
    with pytest.raises(EdgekitError, match="SHA-256"):
        bundle.file("model")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_by_a_windows_editor_opens(tmp_path, encoding):
    bundle = write(tmp_path / "bundle", model="one")
    path = bundle.folder / "manifest.json"
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert open_bundle(bundle.folder) == bundle


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade"),
        ({"labels": 3}, "labels: "),
        *(({"files": {name: ""}}, "bundle's own folder") for name in ("../model", "/etc/passwd", "..", "C:model")),
    ],
)
def test_a_manifest_that_cannot_be_used_is_explained(tmp_path, change, message):
    path = write(tmp_path / "bundle", model="one").folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(EdgekitError, match=message):
        open_bundle(path.parent)


def test_a_huge_manifest_is_refused_unread(tmp_path):
    with (tmp_path / "manifest.json").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(EdgekitError, match="larger than 256 MB"):
        open_bundle(tmp_path)
