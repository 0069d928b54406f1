import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgekit.bundle.folder import check_destination, open_bundle, publish, staging_folder
from edgekit.bundle.manifest import Compression, InputSpec, Manifest
from edgekit.errors import EdgekitError
from tests.support.killing import is_killed_at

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


def test_a_kill_at_any_step_leaves_one_whole_bundle_and_the_next_run_tidies_up(tmp_path):
    folder, seen = tmp_path / "bundle", set()
    for step in itertools.count():
        write(folder, model="one", other="one")
        (folder / "notes").write_text("mine")
        assert list(tmp_path.iterdir()) == [folder]
        if not is_killed_at(step, lambda: write(folder, model="two", other="two")):
            break
        bundle = open_bundle(folder)
        seen.add((bundle.file("model").read_text(), bundle.file("other").read_text(), (folder / "notes").read_text()))
    assert seen == {("one", "one", "mine"), ("two", "two", "mine")}


def test_a_second_writer_is_turned_away(tmp_path):
    with staging_folder(tmp_path / "bundle") as staged, ThreadPoolExecutor(1) as pool:
        with pytest.raises(EdgekitError, match="another run of edgekit is using"):
            pool.submit(write, tmp_path / "." / "bundle", model="two").result()
        pool.submit(write, tmp_path / "beside", model="two").result()
        assert staged.exists()


def test_without_an_atomic_swap_a_failure_in_the_last_step_leaves_the_old_bundle(tmp_path, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", lambda name: None)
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


@pytest.mark.parametrize("name", ["photo.jpg", "manifest.json"])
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
