import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgekit.core.locks import exclusive
from edgekit.core.scratch import scratch_folder, whole_file
from tests.support.killing import is_killed_at
from tests.support.limits import files_of_at_most

LEFT = "edgekit-0123456789abcdef"


@pytest.fixture
def system(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder := tmp_path_factory.mktemp("system")))
    return folder


def another_run(parent=None):
    with scratch_folder(parent) as folder:
        assert not os.listdir(folder)


def test_the_next_run_removes_what_a_kill_at_any_step_left(system, tmp_path):
    def run():
        with exclusive("a phone"), scratch_folder() as folder, whole_file(tmp_path / "file") as draft:
            for path in (folder / "work", draft):
                path.write_text("whole")

    most_left = 0
    for step in itertools.count():
        was_killed = is_killed_at(step, run)
        most_left = max(most_left, len(os.listdir(system)))
        if was_killed:
            another_run(tmp_path)
        assert [path.read_text() for path in (*system.iterdir(), *tmp_path.iterdir())] in ([], ["whole"])
        if not was_killed:
            break
    assert most_left == 3


def test_a_live_runs_folder_and_lock_stay(system):
    with exclusive("a phone"), scratch_folder() as live:
        (live / "work").touch()
        before = set(system.rglob("*"))
        another_run()
        assert not is_killed_at(-1, another_run)
        assert set(system.rglob("*")) == before
    assert not os.listdir(system)


def test_a_users_own_folders_stay(system, tmp_path):
    (tmp_path / "photo").touch()
    (system / f"{LEFT}.tmp").symlink_to(tmp_path)
    for name in ("edgekit-sdk", "edgekit-notes.tmp", "edgekit-abcd1234", f"{LEFT[:-1]}0.tmp"):
        (system / name).mkdir()
    for name in ("edgekit-notes.lock", f"{LEFT}.lock"):
        (system / name).touch()
    before = set(system.iterdir())
    another_run()
    assert set(system.iterdir()) == before and (tmp_path / "photo").exists()


def test_another_users_leftovers_stay(system, monkeypatch):
    (system / f"{LEFT}.tmp").mkdir()
    (system / f"{LEFT}.lock").touch()
    with monkeypatch.context() as patch:
        patch.setattr("os.geteuid", lambda: os.getuid() + 1)
        another_run()
    assert len(os.listdir(system)) == 2
    another_run()
    assert not os.listdir(system)


def test_a_lock_excludes_others_although_its_file_comes_and_goes(system):
    def run(_):
        with exclusive("the count", wait=True):
            with exclusive("the count"):
                seen = count[0]
            another_run()
            time.sleep(0.002)
            count[0] = seen + 1

    count = [0]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(40)))
    assert count == [40] and not os.listdir(system)


def test_a_full_disk_leaves_a_file_as_it_was(tmp_path):
    (tmp_path / "file").write_text("old")
    with files_of_at_most(100), pytest.raises(OSError, match="too large"), whole_file(tmp_path / "file") as draft:
        draft.write_bytes(bytes(1000))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
