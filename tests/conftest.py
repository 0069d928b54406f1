import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from filelock import FileLock
from hypothesis import HealthCheck, settings

import edgekit
from edgekit.bundle.folder import open_bundle
from edgekit.cli import main
from tests.support import captions, networks
from tests.support.images import write_colour_classes, write_scenes
from tests.support.jvm.app import build_bridge
from tests.support.targets import make_target
from tests.support.tools import SDK, require

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Exporting makes millions of objects, and by default a sixth of its time goes into looking through them.
gc.set_threshold(100_000)
LONGEST_FOLDERS = ["phone", "runtime", "cli"]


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
    """Each worker starts on a long folder. The other files go to whichever is free first."""
    items.sort(key=lambda item: item.path.parent.name not in LONGEST_FOLDERS)
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in LONGEST_FOLDERS else f"{folder}-{item.path.stem}"))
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
def made_once(tmp_path_factory):
    """Gives the folder of a name, which the first worker to ask fills for them all."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def get(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                (root / name).mkdir()
                fill(root / name)
                done.touch()
        return root / name

    return get


@pytest.fixture(scope="session")
def compressed_once(made_once):
    def get(name, model, **options):
        return open_bundle(made_once(name, lambda out: edgekit.compress(model, output=out / name, **options)) / name)

    return get


@pytest.fixture(scope="session")
def data(made_once):
    def fill(root):
        write_colour_classes(root / "train", 30)
        write_colour_classes(root / "val", 10, seed=1)

    return made_once("data", fill)


@pytest.fixture(scope="session")
def compressed(made_once, data):
    """The bundle's folder, and what the command printed. A real process shows what native code prints too."""
    place = Path("out", "it's a bundle")

    def fill(root):
        command = [sys.executable, "-m", "edgekit", "compress", f"{networks.__file__}:pretrained", "-o", root / place]
        options = ["--method", "pattern", "--data", data, "--input-size", "24", "--std", "0.25", "--batch-size", "8"]
        result = subprocess.run([*command, *options, "--json"], capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        (root / "printed").write_text(json.dumps({"stdout": result.stdout, "stderr": result.stderr}))

    root = made_once("compressed", fill)
    return root / place, SimpleNamespace(**json.loads((root / "printed").read_text()))


@pytest.fixture(scope="session")
def caption_data(tmp_path_factory):
    return captions.write_csv(tmp_path_factory.mktemp("captions"))


@pytest.fixture(scope="session")
def captioner(compressed_once, caption_data):
    model = {"encoder": f"{captions.__file__}:encoder", "input_size": 16, "hidden_size": 32}
    training = {"batch_size": 2, "dense_epochs": 25, "epochs": 20, "fine_tune_epochs": 1}
    pruning = {"method": "gates", "sparsity": 0.8, "rate": 4}
    return compressed_once("captioner", "captioner-lstm", data=caption_data, **model, **training, **pruning)


@pytest.fixture(scope="session")
def mixture(compressed_once, data):
    shape = {"depth": 3, "scales": 2, "width": 16, "epochs": 12, "batch_size": 8}
    return compressed_once("m", "cnmm", method="mixture", data=data, **shape)


@pytest.fixture(scope="session")
def puppet(compressed_once, data):
    return compressed_once("p", "puppet-cnn", method="puppet", data=data, width=48, epochs=10, batch_size=8)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    for seed, (name, count) in enumerate({"train": 24, "val": 6, "test": 6}.items()):
        write_scenes(root / name, count, seed)
    return root


@pytest.fixture(scope="session")
def segmenter(compressed_once, scenes):
    shape = {"depth": 2, "scales": 2, "width": 16, "epochs": 15, "batch_size": 4}
    return compressed_once("s", "cnmm", method="mixture", data=scenes, **shape)


@pytest.fixture
def bundle(compressed):
    return compressed[0]


@pytest.fixture(scope="session")
def jvm_bridge(made_once):
    require("javac")
    return made_once("bridge", build_bridge)
