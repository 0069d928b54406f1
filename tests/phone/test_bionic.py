"""The very binaries that ship, with Google's Android LiteRT, on Android's own linker and libc under qemu."""

import shutil
from pathlib import Path

import pytest

from edgekit.deployment.android.libraries import cached_litert
from edgekit.runtime import APP_WIDE, JNI, built
from edgekit.runtime.build import FLAGS
from edgekit.runtime.toolchains import Android, bionic_names
from tests.support import litert_2
from tests.support.stubs import exported_symbols, imported_symbols

GRAPHICS_AND_ASSETS = ["libandroid.so", "libz.so", "libEGL.so", "libGLESv2.so", "libGLESv3.so"]


@pytest.fixture(scope="session")
def android(pytestconfig, tmp_path_factory):
    """The system's files, with stubs for the libraries that LiteRT links but does not use on a CPU."""
    given, scratch = pytestconfig.getoption("android_system"), tmp_path_factory.mktemp("android")
    system = scratch / "system"
    shutil.copytree(given / "lib64", system / "lib64")
    (system / "bin").mkdir()
    shutil.copy(given / "bin/linker64", system / "bin")
    names = [name for name in imported_symbols(cached_litert("arm64-v8a")) if name.startswith(("gl", "egl", "AAsset"))]
    toolchain = Android("aarch64", scratch)
    for library in GRAPHICS_AND_ASSETS:
        if not (system / "lib64" / library).exists():
            toolchain.stub(system / "lib64" / library, names)
    return system


def test_bionic_has_every_name_that_edgekit_declares(android):
    for library, names in bionic_names().items():
        assert set(names) <= exported_symbols(android / "lib64" / library)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_whole_deploy(lab, transport, android, small_bundle, tmp_path, threads):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--threads", threads, *transport, build=[])
    errors = {engine["name"]: engine["relative_error"] for engine in report["engines"]}
    assert max(errors.pop("litert-fp16"), errors.pop("edgekit-fp16")) < 5e-2
    assert list(errors) == ["edgekit", "litert-dense", "litert-sparse"]
    assert max(errors.values()) < 1e-5
    assert report["conditions"]["cores"] == [0, 1][-threads:]
    assert "pattern3x3/neon" in {layer["kernel"] for layer in report["engines"][0]["layers"]}


def test_a_captioner(lab, android, captioner, tmp_path):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(captioner.folder, tmp_path, "--device", phone.serial, build=[])
    assert [engine["caption"]["text"] for engine in report["engines"]] == ["look one red ripe tomato"] * 5


def test_the_jni_library_loads_and_holds_a_working_delegate(lab, android, small_bundle, tmp_path):
    runtime = shutil.copytree(built("android-arm64"), tmp_path / "runtime")
    shutil.copy(runtime / JNI, runtime / "libedgekit_delegate.so")
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, build=["--runtime", runtime])
    assert report["engines"][0]["relative_error"] < 1e-5


def test_a_mixture(lab, android, mixture, tmp_path):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(mixture.folder, tmp_path, "--device", phone.serial, build=[])
    assert [point["relative_error"] < 1e-4 for point in report["points"]] == [True] * len(mixture.manifest.points)


def test_a_puppet(lab, android, puppet, tmp_path):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(puppet.folder, tmp_path, "--device", phone.serial, build=[])
    assert [level["relative_error"] < 1e-4 for level in report["levels"]] == [True] * 3


def test_without_a_vendors_opencl_the_report_says_so(lab, android, small_bundle, tmp_path):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--backend", "gpu", build=[])
    reasons = {item["name"]: item["reason"] for item in report["skipped"]}
    assert 'library "libOpenCL.so" not found' in reasons["edgekit-gpu"]
    assert not [engine["name"] for engine in report["engines"] if "gpu" in engine["name"]]


def test_the_doctor_finds_nothing_wrong(lab, android, tmp_path):
    phone = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent)
    result = lab.edgekit("doctor", "--device", phone.serial, "-o", tmp_path / "doctor.json")
    assert (result.returncode, "pattern3x3/neon-sdot" in result.stdout) == (0, True), result.stdout


@pytest.mark.parametrize("library", [JNI, APP_WIDE])
def test_litert_2_takes_the_accelerator(lab, android, small_bundle, tmp_path, library):
    """This LiteRT has its GPU accelerator built in, so it never looks for the app-wide library by itself."""
    phone, toolchain = lab.phone("arm64-v8a", system=android, arm_sysroot=android.parent), Android("aarch64", tmp_path)
    home = shutil.copytree(built("android-arm64"), phone.data / "local/tmp/app")
    toolchain.compile(Path(litert_2.__file__).with_name("compiled_user.c"), tmp_path / "user.o", FLAGS)
    toolchain.link([tmp_path / "user.o"], home / "user")
    for path in (cached_litert("arm64-v8a"), small_bundle / "model.tflite"):
        shutil.copy(path, home)
    command = f"LD_LIBRARY_PATH=$PWD ./user ./liblitert-lm.so {library} model.tflite handle"
    assert lab.shell(phone, f"cd /data/local/tmp/app && {command}").stdout == "used\n"
