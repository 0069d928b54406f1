import subprocess
import sys

import pytest
from click.testing import CliRunner

from edgekit.cli import main
from tests.support import networks
from tests.support.images import write_colour_classes


@pytest.fixture
def edgekit_command():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_colour_classes(root / "train", 30)
    write_colour_classes(root / "val", 10, seed=1)
    return root


@pytest.fixture(scope="session")
def compressed(tmp_path_factory, data):
    """The bundle's folder, and what the command printed. A real process shows what native code prints too."""
    folder = tmp_path_factory.mktemp("out") / "it's a bundle"
    command = [sys.executable, "-m", "edgekit", "compress", f"{networks.__file__}:pretrained", "--method", "pattern"]
    options = ["--data", data, "-o", folder, "--input-size", "24", "--std", "0.25", "--batch-size", "8", "--json"]
    result = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.fixture
def bundle(compressed):
    return compressed[0]
