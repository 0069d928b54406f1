import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import edgekit
from edgekit.cli import main
from tests.support import captions, networks
from tests.support.images import write_colour_classes, write_scenes
from tests.support.targets import make_target
from tests.support.tools import SDK

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
WORKERS = {"phone": "android", "android": "android", "runtime": "native", "gpu": "native"}


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Zig would otherwise rebuild its libc stubs in the empty cache.
        patch.setenv("ZIG_GLOBAL_CACHE_DIR", os.path.expanduser("~/.cache/zig"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("keys")))
        if SDK.exists():
            patch.setenv("ANDROID_HOME", str(SDK))
        yield


def pytest_addoption(parser):
    parser.addoption("--android-system", type=Path, help="a folder with Android's arm64 bin/linker64 and lib64")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker mostly waits for phones, and two compute."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(WORKERS.get(folder, "python")))
        if folder == "phone":
            item.add_marker(pytest.mark.phone)


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "test_bionic.py" and not config.getoption("android_system")) or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def targets(tmp_path_factory, pytestconfig):
    made = {}

    def get(name):
        if name not in made:
            made[name] = make_target(name, tmp_path_factory.mktemp(name), pytestconfig.cache.mkdir("wheels"))
        return made[name]

    return get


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


@pytest.fixture(scope="session")
def caption_data(tmp_path_factory):
    return captions.write_csv(tmp_path_factory.mktemp("captions"))


@pytest.fixture(scope="session")
def captioner(tmp_path_factory, caption_data):
    model = {"encoder": f"{captions.__file__}:encoder", "input_size": 16, "hidden_size": 32}
    training = {"batch_size": 2, "dense_epochs": 25, "epochs": 20, "fine_tune_epochs": 1}
    pruning = {"method": "gates", "sparsity": 0.8, "rate": 4}
    output = tmp_path_factory.mktemp("out") / "captioner"
    return edgekit.compress("captioner-lstm", data=caption_data, output=output, **model, **training, **pruning)


@pytest.fixture(scope="session")
def mixture(tmp_path_factory, data):
    shape = {"depth": 3, "scales": 2, "width": 16, "epochs": 12, "batch_size": 8}
    return edgekit.compress("cnmm", method="mixture", data=data, output=tmp_path_factory.mktemp("out") / "m", **shape)


@pytest.fixture(scope="session")
def puppet(tmp_path_factory, data):
    output, schedule = tmp_path_factory.mktemp("out") / "p", {"epochs": 10, "batch_size": 8}
    return edgekit.compress("puppet-cnn", method="puppet", data=data, output=output, width=32, **schedule)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    for seed, (name, count) in enumerate({"train": 24, "val": 6, "test": 6}.items()):
        write_scenes(root / name, count, seed)
    return root


@pytest.fixture(scope="session")
def segmenter(tmp_path_factory, scenes):
    shape = {"depth": 2, "scales": 2, "width": 16, "epochs": 15, "batch_size": 4}
    return edgekit.compress("cnmm", method="mixture", data=scenes, output=tmp_path_factory.mktemp("out") / "s", **shape)


@pytest.fixture
def bundle(compressed):
    return compressed[0]
