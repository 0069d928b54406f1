"""The APK and the SDK."""

import re
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest

import edgekit
from edgekit.deployment.android import sdk as sdk_files
from edgekit.deployment.android.apk import cached_apk
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.android.tools import compile_java, find_tool
from edgekit.runtime import APP_WIDE, DELEGATE, JNI, built
from edgekit.runtime.toolchains import zig
from tests.support.limits import files_of_at_most
from tests.support.tools import require, require_app_tools

ANDROID = "{http://schemas.android.com/apk/res/android}"
OPTIONAL_OPENCL = dict.fromkeys(
    ["libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so", "libGLES_mali.so", "libPVROCL.so"], "false"
)
JAVA_USER = """import org.edgekit.EdgekitDelegate;
public class User {
  public static void main(String[] arguments) throws Exception {
    org.tensorflow.lite.Delegate delegate = new EdgekitDelegate();
    System.out.println(delegate.getNativeHandle() != 0 && ((EdgekitDelegate) delegate).getGpuFallback() == null);
    delegate.close();
    delegate.close();
    try { new EdgekitDelegate(999); } catch (IllegalArgumentException error) { System.out.println(error.getMessage()); }
    new EdgekitDelegate(java.util.Collections.singletonMap("precision", "fp32")).close();
    try {
      new EdgekitDelegate(java.util.Collections.singletonMap("tuning", "none"));
    } catch (IllegalArgumentException error) { System.out.println(error.getMessage()); }
  }
}"""
C_USER = """#include <edgekit_delegate.h>
int main(void) {
  const char *key = "threads", *value = "2";
  struct TfLiteDelegate *delegate = tflite_plugin_create_delegate(&key, &value, 1, NULL);
  const int is_wrong = !delegate || edgekit_gpu_fallback(delegate);
  tflite_plugin_destroy_delegate(delegate);
  return is_wrong;
}"""


def output(*command):
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def test_the_apk_is_signed_debuggable_and_asks_for_nothing():
    require_app_tools()
    libraries = LibraryChoice().files("arm64-v8a")
    apk = cached_apk("arm64-v8a", libraries)
    signer = output("apksigner", "verify", "--print-certs", apk)
    output("zipalign", "-c", "4", apk)
    badging = output("aapt2", "dump", "badging", apk)
    for line in ["sdkVersion:'26'", "targetSdkVersion:'35'", "application-debuggable", "native-code: 'arm64-v8a'"]:
        assert line in badging
    assert "uses-permission" not in badging
    head, main, deploy = output("aapt2", "dump", "xmltree", "--file", "AndroidManifest.xml", apk).split("E: activity")
    assert dict(re.findall(r'E: uses-native-library.*\n.*="(.*?)" .*\n.*required.*=(\w+)', head)) == OPTIONAL_OPENCL
    assert "LAUNCHER" in main and "DeployActivity" in deploy and '"android.permission.DUMP"' in deploy
    with zipfile.ZipFile(apk) as archive:
        assert {name: archive.read(f"lib/arm64-v8a/{name}") for name in libraries} == {
            name: path.read_bytes() for name, path in libraries.items()
        }
        assert b"Lorg/edgekit/bench/DeployActivity;" in archive.read("classes.dex")
        assert archive.getinfo("resources.arsc").compress_type == zipfile.ZIP_STORED

    rebuilt = cached_apk("arm64-v8a", {DELEGATE: libraries[DELEGATE]})
    assert rebuilt != apk
    assert output("apksigner", "verify", "--print-certs", rebuilt) == signer


def test_missing_tools_are_named(tmp_path, monkeypatch):
    for name in ("PATH", "JAVA_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(edgekit.EdgekitError, match=r"aapt2 \(aapt\).*javac.*android\.jar.*d8 or dx.*ANDROID_HOME"):
        cached_apk("arm64-v8a", {})


def test_the_sdk_works_from_java_and_from_c(edgekit_command, tmp_path):
    require("javac")
    sdk = tmp_path / "sdk"
    assert len(edgekit_command("sdk", "-o", sdk).stdout.splitlines()) == 9
    with zipfile.ZipFile(sdk / "edgekit.aar") as archive:
        assert {"AndroidManifest.xml", "jni/arm64-v8a/libedgekit_jni.so"} <= set(archive.namelist())
        classes = archive.extract("classes.jar", tmp_path)
        manifest = ElementTree.fromstring(archive.read("AndroidManifest.xml"))
    assert (manifest.get("package"), manifest.find("uses-sdk").get(f"{ANDROID}minSdkVersion")) == ("org.edgekit", "26")
    declared = manifest.findall("application/uses-native-library")
    assert {entry.get(f"{ANDROID}name"): entry.get(f"{ANDROID}required") for entry in declared} == OPTIONAL_OPENCL
    assert all(name.startswith("org/edgekit/") for name in zipfile.ZipFile(classes).namelist() if "." in name)

    (tmp_path / "User.java").write_text(JAVA_USER)
    interface = (
        "package org.tensorflow.lite; public interface Delegate extends AutoCloseable { long getNativeHandle(); }"
    )
    (tmp_path / "Delegate.java").write_text(interface)
    compile_java(find_tool("javac"), list(tmp_path.glob("*.java")), tmp_path, "-cp", classes)
    said = output("java", "-Xcheck:jni", f"-Djava.library.path={built('host')}", "-cp", f"{tmp_path}:{classes}", "User")
    assert said.splitlines() == [
        "true",
        "threads must be from 0 to 256, not 999",
        "edgekit delegate: tuning=none: No such file or directory",
    ]

    (tmp_path / "user.c").write_text(C_USER)
    library = [built("host") / DELEGATE, f"-Wl,-rpath,{built('host')}"]
    zig("cc", "-O1", "-Werror", "-I", sdk / "include", tmp_path / "user.c", *library, "-o", tmp_path / "user")
    assert subprocess.call([tmp_path / "user"]) == 0


def test_only_the_separate_artifact_takes_the_gpu_accelerators_place(tmp_path):
    require("javac")
    edgekit.sdk(tmp_path)
    found = {}
    for pom in tmp_path.glob("maven/**/*.pom"):
        project = ElementTree.parse(pom).getroot()
        group, artifact, version, kind = (
            project.findtext(f"{{*}}{key}") for key in ("groupId", "artifactId", "version", "packaging")
        )
        with zipfile.ZipFile(
            tmp_path.joinpath("maven", *group.split("."), artifact, version, f"{artifact}-{version}.{kind}")
        ) as aar:
            libraries = [name.split("/")[-1] for name in aar.namelist() if name.startswith("jni/arm64-v8a/")]
        found[artifact] = libraries, [entry.text for entry in project.iterfind(".//{*}dependency/{*}artifactId")]
    assert found == {"edgekit": ([JNI], []), "edgekit-app-wide": ([APP_WIDE], ["edgekit"])}


def test_gradle_is_given_the_libraries_of_the_aar(tmp_path):
    subprocess.run([sys.executable, "-m", "edgekit.deployment.android.jni_libs", "sdk", tmp_path], check=True)
    assert (tmp_path / "arm64-v8a" / JNI).read_bytes() == (built("android-arm64") / JNI).read_bytes()


def test_a_full_disk_leaves_the_earlier_sdk_whole(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    require("javac")
    aar, _, _, library, *_ = edgekit.sdk(folder := tmp_path / "sdk")
    (built_aar := tmp_path / "built.aar").write_bytes(aar.read_bytes()[:1000])
    monkeypatch.setattr(sdk_files, "build_aars", lambda *_: {"edgekit": built_aar})
    before = contents()
    for size in (500, library.stat().st_size // 2):
        with files_of_at_most(size), pytest.raises(edgekit.EdgekitError, match=r"cannot write the SDK.*too large"):
            edgekit.sdk(folder)
        assert contents() == before
    edgekit.sdk(folder)
    assert aar.read_bytes() == built_aar.read_bytes() and contents().keys() == before.keys()


@pytest.mark.parametrize("name", ["edgekit.aar", "include/edgekit_delegate.h", f"lib/x86_64/{DELEGATE}"])
def test_the_sdk_never_replaces_a_users_own_file(tmp_path, name):
    require("javac")
    (mine := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("mine")
    with pytest.raises(edgekit.EdgekitError, match="will not replace"):
        edgekit.sdk(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
