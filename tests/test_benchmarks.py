"""The benchmarks take minutes to hours, so this only shows that each still loads and takes its options."""

import importlib
from pathlib import Path

import pytest
from click.testing import CliRunner

FOLDER = Path(__file__).parents[1] / "benchmarks"
COMMANDS = sorted(path.stem for path in FOLDER.glob("*.py") if "@click.command" in path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", COMMANDS)
def test_it_loads_and_explains_itself(name, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    module = importlib.import_module(name)
    result = CliRunner().invoke(module.main, ["--help"])
    assert (result.exit_code, module.__doc__.split()[0] in result.output) == (0, True)
