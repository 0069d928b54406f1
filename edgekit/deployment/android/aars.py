"""The two Android libraries, and the Maven repository that holds them."""

import shutil
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from edgekit.core.shipped import shipped
from edgekit.deployment.android.tools import compile_java
from edgekit.runtime import APP_WIDE, JNI, TARGET_OF_ABI, built
from edgekit.runtime.toolchains import ANDROID_API

GROUP, MAIN, APP_WIDE_ARTIFACT = "org.edgekit", "edgekit", "edgekit-app-wide"
_DESCRIPTIONS = {
    MAIN: "edgekit's kernels, as a delegate for LiteRT 1 and as an accelerator that a LiteRT 2 environment opts into.",
    APP_WIDE_ARTIFACT: "Runs every LiteRT 2 CPU model of an app on edgekit, and takes the place of Google's GPU"
    " accelerator in the whole app.",
}
_MANIFEST = "AndroidManifest.xml"
# The AAR must not carry LiteRT's interface, so the compiler gets only its outline.
_LITERT_INTERFACE = (
    "package org.tensorflow.lite;\n"
    "public interface Delegate extends java.io.Closeable { long getNativeHandle(); void close(); }\n"
)
_POM = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  {coordinates}
  <packaging>aar</packaging>
  <description>{description}</description>
  <dependencies>{dependencies}</dependencies>
</project>
"""


def build_aars(javac: Path, scratch: Path) -> dict[str, Path]:
    """By their artifacts' names."""
    module, classes, outline = shipped("android_app") / "sdk", scratch / "classes", scratch / "Delegate.java"
    outline.write_text(_LITERT_INTERFACE, encoding="utf-8")
    compile_java(javac, [outline, *(module / "src").rglob("*.java")], classes)
    shutil.rmtree(classes / "org" / "tensorflow")
    manifest = (module / "src" / "main" / _MANIFEST).read_text(encoding="utf-8")
    members = {
        "classes.jar": Path(shutil.make_archive(str(classes), "zip", classes)),
        "proguard.txt": module / "consumer-rules.pro",
    }
    zipfile.ZipFile(no_classes := scratch / "empty.jar", "w").close()
    bare = '<manifest xmlns:android="http://schemas.android.com/apk/res/android"><application /></manifest>'
    return {
        MAIN: _write_aar(scratch / "main.aar", _completed(manifest, GROUP), members, JNI),
        APP_WIDE_ARTIFACT: _write_aar(
            scratch / "app-wide.aar", _completed(bare, f"{GROUP}.appwide"), {"classes.jar": no_classes}, APP_WIDE
        ),
    }


def _completed(manifest: str, package: str) -> str:
    """Adds what Gradle would take from build.gradle."""
    named = manifest.replace("<manifest ", f'<manifest package="{package}" ', 1)
    return named.replace("<application", f'<uses-sdk android:minSdkVersion="{ANDROID_API}" />\n  <application', 1)


def _write_aar(path: Path, manifest: str, members: Mapping[str, Path], library: str) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, manifest)
        archive.writestr("R.txt", "")
        for name, source in members.items():
            archive.write(source, name)
        for abi, target in TARGET_OF_ABI.items():
            archive.write(built(target) / library, f"jni/{abi}/{library}")
    return path


def maven_files(aars: Mapping[str, Path]) -> dict[str, Path | str]:
    """A file to copy or a text, by its place in the repository."""
    version = metadata.version("edgekit")

    def coordinates(artifact: str) -> str:
        return f"<groupId>{GROUP}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"

    files: dict[str, Path | str] = {}
    for artifact, aar in aars.items():
        stem = f"{GROUP.replace('.', '/')}/{artifact}/{version}/{artifact}-{version}"
        needs = "" if artifact == MAIN else f"<dependency>{coordinates(MAIN)}<type>aar</type></dependency>"
        pom = _POM.format(coordinates=coordinates(artifact), description=_DESCRIPTIONS[artifact], dependencies=needs)
        files |= {f"{stem}.aar": aar, f"{stem}.pom": pom}
    return files
