"""The commands of the light install, in a Python that can import only what that install has."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.graphs import residual_net

ROOT = Path(__file__).parents[1]
FULL, LIGHT = (tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "light"))
# Python starts each of its processes with this, and finds no module that it maps to None.
HIDING = "import sys\nsys.modules.update(dict.fromkeys({}))\n"


def with_their_needs(requirements, extras=("",)):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in extras):
            yield canonicalize_name(requirement.name)
            yield from with_their_needs(metadata.requires(requirement.name) or (), ("", *requirement.extras))


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    kept = {"edgekit", "setuptools", *with_their_needs(LIGHT["project"]["dependencies"])}
    modules = metadata.packages_distributions()
    hidden = [module for module, owners in modules.items() if kept.isdisjoint(map(canonicalize_name, owners))]
    assert {"torch", "scipy", "onnxruntime"} <= set(hidden)
    folder = tmp_path_factory.mktemp("light")
    (folder / "sitecustomize.py").write_text(
        HIDING.format([name for name in hidden if name.isidentifier() and name[:2] != "__"])
    )
    options = {"env": os.environ | {"PYTHONPATH": str(folder)}, "capture_output": True, "text": True, "cwd": folder}
    return lambda *arguments: subprocess.run([sys.executable, "-m", "edgekit", *arguments], check=False, **options)


def test_it_is_the_same_package_with_fewer_needs():
    assert set(LIGHT["project"]["dependencies"]) < set(FULL["project"]["dependencies"])
    assert LIGHT["build-system"] == FULL["build-system"]
    assert all(
        LIGHT["project"][key] == FULL["project"][key] for key in ("name", "version", "requires-python", "scripts")
    )


def test_its_commands_work(light, bundle, data, tmp_path):
    on_host, file = ["--device", "host", "--profile", "quick"], residual_net().save(tmp_path / "net.tflite")
    for arguments in [
        ["deploy", file, *on_host, "-o", "file"],
        ["deploy", bundle, *on_host, "-o", "bundle"],
        ["report", "file", "bundle", "--choose"],
        ["inspect", file],
        ["run", bundle, next(data.rglob("*.*g"))],
        ["sdk", "--help"],
        ["doctor", "--help"],
    ]:
        result = light(*arguments)
        assert result.returncode == 0 and "skipped" not in result.stdout, result.stderr


@pytest.mark.parametrize(
    "arguments", [["compress", "timm:resnet18", "--data", ".", "-o", "out"], ["inspect", "timm:resnet18"]]
)
def test_a_command_that_needs_more_says_what_to_install(light, arguments):
    result = light(*arguments)
    assert (result.returncode, len(result.stderr.splitlines()), "pip install ." in result.stderr) == (1, 1, True)
