"""The APK holds host builds here, and the JVM runs its classes that have no UI."""

from pathlib import Path

import pytest

from edgekit.core.shipped import shipped
from edgekit.deployment.android.tools import compile_java, find_tool
from tests.support.phone.lab import HERE, wait_until
from tests.support.tools import require_app_tools


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    require_app_tools()
    folder = tmp_path_factory.mktemp("system")
    sources = [path for path in (shipped("android_app") / "app").rglob("*.java") if "Activity" not in path.name]
    compile_java(find_tool("javac"), [*sources, HERE / "Headless.java"], folder / "classes")
    return folder


def test_deploying_through_the_app_and_then_opening_it_by_hand(lab, transport, system, small_bundle, tmp_path):
    phone = lab.phone(system=system)
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--app", *transport)
    assert (report["device"]["runs_in"], report["conditions"]["cores"]) == ("app", [1])
    assert [engine["relative_error"] < 1e-5 for engine in report["engines"]] == [True] * 3
    assert not any(path.is_file() for path in (phone.data / "local").rglob("*"))

    (name,) = (path.name for path in phone.data.glob("data/*/files/bundles/*"))
    screen = phone.data / "screen"
    screen.unlink()
    lab.shell(phone, f"am start -n app --es bundle {name}")
    wait_until(lambda: "abs" in screen.read_text())
    listed, header, *rows = (line.split() for line in screen.read_text().strip().splitlines())
    assert (listed, header) == ([f"[{name}]"], ["layer", "edgekit", "litert-dense", "litert-sparse"])
    assert all(float(ms) > 0 for row in rows if row[0] in ("total", "a.conv1") for ms in row[1:])
    assert {"total", "a.conv1", "b.shortcut"} <= {row[0] for row in rows}

    apk = Path(tmp_path / "mine.apk")
    apk.write_bytes((phone.data / "app/base.apk").read_bytes())
    _, progress = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--apk", apk, *transport, build=[])
    assert (phone.data / "pm.log").read_text() == "installed\n"
    assert "tflite" not in progress

    assert lab.edgekit("deploy", "--clean", "--device", phone.serial, *transport).returncode == 0
    assert not [*phone.data.glob("app"), *phone.data.glob("data"), *phone.data.glob("local/tmp/*")]


def test_an_app_signed_by_someone_else(lab, system, small_bundle, tmp_path):
    phone = lab.phone(system=system)
    (phone.data / "refusal").write_text("Failure [INSTALL_FAILED_UPDATE_INCOMPATIBLE]\n")
    result = lab.edgekit("deploy", small_bundle, "--device", phone.serial, "--app", "-o", tmp_path, *lab.host_build)
    assert result.returncode == 1
    assert "refused the app" in result.stderr
    assert "--clean" in result.stderr
