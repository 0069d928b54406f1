import zipfile

import pytest

from edgekit.bundle.folder import sha256
from edgekit.deployment.android import mnn_release
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.devices.hardware import Hardware
from edgekit.deployment.engines.mnn import Mnn
from edgekit.runtime import DELEGATE, built

ARM_LIBRARY = built("android-arm64") / DELEGATE


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Laid out like the official zip."""
    path, top = tmp_path / "release.zip", mnn_release.URL.rpartition("/")[2].removesuffix(".zip")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{top}/armeabi-v7a/libMNN.so", "32 bits")
        archive.write(ARM_LIBRARY, f"{top}/arm64-v8a/libMNN.so")
        archive.writestr(f"{top}/arm64-v8a/libc++_shared.so", "C++")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(mnn_release, "URL", path.as_uri())
    return path


def libraries():
    return LibraryChoice(litert=ARM_LIBRARY).files_with_mnn("arm64-v8a")


def test_it_is_downloaded_once_and_mended_if_damaged(release, monkeypatch):
    monkeypatch.setattr(mnn_release, "SHA256", sha256(release))
    files, problem = libraries()
    assert problem is None and files["libc++_shared.so"].read_text() == "C++"
    release.unlink()
    files["libMNN.so"].write_text("damaged")
    assert sha256(libraries()[0]["libMNN.so"]) == sha256(ARM_LIBRARY)


def test_another_file_is_refused_in_one_line_that_says_how_to_get_it(release, tmp_path):
    files, problem = libraries()
    assert "libMNN.so" not in files and not list((tmp_path / "cache").rglob("*.zip"))
    assert all(words in problem for words in (release.as_uri(), "--mnn-lib", "not the pinned one"))


@pytest.mark.parametrize(
    ("wanted", "threads", "is_told"), [("little", 2, True), ("little", 3, False), ("big", 2, False)]
)
def test_mnn_is_told_when_all_its_cores_are_little(wanted, threads, is_told):
    chip = Hardware({0: (100, 1), 1: (100, 1), 2: (900, 2), 3: (900, 2)}, False, None, None)
    programs = Programs([], "", ["mnn"], on_little_cores=chip.are_little(chip.choose_cores(wanted, threads)))
    assert ("cores=little" in Mnn("mnn", "dense.onnx").command(programs, threads, {})) == is_told
