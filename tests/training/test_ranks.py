import json
import subprocess
import sys

import pytest

from edgekit.bundle.folder import open_bundle
from edgekit.core.settings import METHOD_NAMES


def test_two_processes_see_other_images_agree_on_every_weight_and_write_one_bundle(
    data, caption_data, tmp_path, pytestconfig
):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    result = subprocess.run(
        [*torchrun, "-m", "tests.support.ranks", data, caption_data, tmp_path],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_bytes()) for rank in range(2))
    assert first["held"] == second["held"]
    assert {title.split()[0] for title in first["held"]} == set(METHOD_NAMES)
    assert all(loss != second["losses"][title] for title, loss in first["losses"].items())
    assert result.stderr.count("gates 2/2: loss") == 1
    assert "find_unused_parameters" not in result.stderr
    (bundle,) = map(open_bundle, (tmp_path / "bundles").iterdir())
    assert bundle.manifest.files == first["files"] == second["files"]
    assert bundle.manifest.compression.sparsity == pytest.approx(0.8, abs=0.001)
