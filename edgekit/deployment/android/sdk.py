"""What users put in their own apps: an AAR, and a C header with the libraries."""

import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.core.scratch import scratch_folder, whole_file
from edgekit.core.shipped import shipped
from edgekit.deployment.android.tools import compile_java, find_tool
from edgekit.runtime import DELEGATE, HEADER, JNI, TARGET_OF_ABI, built
from edgekit.runtime.toolchains import ANDROID_API

AAR = "edgekit.aar"
_MANIFEST = "AndroidManifest.xml"
# The AAR must not carry LiteRT's interface, so the compiler gets only its outline.
_LITERT_INTERFACE = (
    "package org.tensorflow.lite;\n"
    "public interface Delegate extends java.io.Closeable { long getNativeHandle(); void close(); }\n"
)


def write_sdk(folder: Path) -> list[Path]:
    if not (javac := find_tool("javac")):
        raise EdgekitError("writing the AAR needs javac: install a JDK, or set JAVA_HOME to Android Studio's")
    copies = {folder / "include" / HEADER.name: HEADER}
    copies |= {folder / "lib" / abi / DELEGATE: built(target) / DELEGATE for abi, target in TARGET_OF_ABI.items()}
    for destination in (folder / AAR, *copies):
        _check_replaceable(destination)
    # None takes its place until all are written.
    with scratch_folder() as scratch, ExitStack() as drafts:
        copies = {folder / AAR: _build_aar(javac, scratch)} | copies
        for destination, source in copies.items():
            shutil.copyfile(source, drafts.enter_context(whole_file(destination)))
    return list(copies)


def _check_replaceable(path: Path) -> None:
    """Every release's AAR lists the JNI library, and its header and libraries name the delegate's entry point."""
    mark = JNI if path.name == AAR else "tflite_plugin_create_delegate"
    if path.exists() and not (path.is_file() and (not path.stat().st_size or mark.encode() in path.read_bytes())):
        raise EdgekitError(f"will not replace {path}, which is not from edgekit's SDK; choose another folder")


def _build_aar(javac: Path, scratch: Path) -> Path:
    module, classes, outline = shipped("android_app") / "sdk", scratch / "classes", scratch / "Delegate.java"
    outline.write_text(_LITERT_INTERFACE, encoding="utf-8")
    compile_java(javac, [outline, *module.rglob("*.java")], classes)
    shutil.rmtree(classes / "org" / "tensorflow")
    with zipfile.ZipFile(scratch / AAR, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, _complete_manifest(module / "src" / "main" / _MANIFEST))
        archive.writestr("R.txt", "")
        archive.write(module / "consumer-rules.pro", "proguard.txt")
        archive.write(shutil.make_archive(str(classes), "zip", classes), "classes.jar")
        for abi, target in TARGET_OF_ABI.items():
            archive.write(built(target) / JNI, f"jni/{abi}/{JNI}")
    return scratch / AAR


def _complete_manifest(source: Path) -> str:
    """Adds what Gradle would take from build.gradle."""
    text = source.read_text(encoding="utf-8").replace("<manifest ", '<manifest package="org.edgekit" ', 1)
    return text.replace("<application", f'<uses-sdk android:minSdkVersion="{ANDROID_API}" />\n  <application', 1)
