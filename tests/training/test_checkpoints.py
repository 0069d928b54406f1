import itertools
import resource

import pytest

from edgekit.core.errors import EdgekitError
from edgekit.training.checkpoints import Checkpoints
from tests.support.killing import is_killed_at


def test_a_run_that_is_killed_at_any_step_can_be_resumed(tmp_path):
    def run(folder):
        checkpoints = Checkpoints(folder, {"seed": 0}, resume=False)
        for epoch in (1, 2):
            checkpoints.save("stage", {"epoch": epoch})
        checkpoints.remove()

    run(tmp_path / "warm-up")
    found = set()
    for step in itertools.count():
        folder = tmp_path / str(step)
        if not is_killed_at(step, lambda folder=folder: run(folder)):
            break
        found.add((Checkpoints(folder, {"seed": 0}, resume=True).load("stage") or {}).get("epoch"))
    assert found == {None, 1, 2}


def test_a_full_disk_keeps_the_last_checkpoint_and_no_piece_of_the_next(tmp_path):
    checkpoints, limits = Checkpoints(tmp_path, {}, resume=False), resource.getrlimit(resource.RLIMIT_FSIZE)
    checkpoints.save("stage", {"epoch": 1})
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(EdgekitError, match=r"cannot write a checkpoint.*File too large"):
            checkpoints.save("stage", {"epoch": "2" * 100_000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.load("stage") == {"epoch": 1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.json", "stage.pt"]


def test_a_users_files_among_the_checkpoints_stay(tmp_path):
    for _ in range(2):
        checkpoints = Checkpoints(tmp_path, {}, resume=False)
        checkpoints.save("stage", {})
        (tmp_path / "notes.txt").write_text("mine")
        checkpoints.remove()
        assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    (tmp_path / "best.pt").touch()
    with pytest.raises(EdgekitError, match=r"holds other \.pt files"):
        Checkpoints(tmp_path, {}, resume=False)
