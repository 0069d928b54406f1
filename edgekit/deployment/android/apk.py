"""Builds and signs the benchmark app, without Gradle."""

import hashlib
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.locks import exclusive
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.shipped import shipped
from edgekit.deployment.android.tools import compile_java, find_in_sdk, find_tool, run_tool
from edgekit.runtime.toolchains import ANDROID_API

PACKAGE = "org.edgekit.bench"
TARGET_API = 35
_DEBIAN_RESOURCES = Path("/usr/share/android-framework-res/framework-res.apk")
# The key only tells Android that an update comes from the same user, so its password is no secret.
_PASSWORD = "android"


@dataclass(frozen=True)
class _Tools:
    programs: dict[str, Path]
    android_jar: Path
    resources: Path
    dexer: Path


def cached_apk(abi: str, libraries: Mapping[str, Path]) -> Path:
    """Built on first use, and again when a library, the app's source or the key changes."""
    sources = shipped("android_app") / "app" / "src" / "main"
    with exclusive("the app", wait=True), explained("cannot build the app"):
        tools = find_app_tools()
        key = _signing_key(tools.programs["keytool"])
        inputs = [key, *libraries.values(), *sorted(path for path in sources.rglob("*") if path.is_file())]
        digest = hashlib.sha256("".join(map(sha256, inputs)).encode()).hexdigest()
        apk = platformdirs.user_cache_path("edgekit") / "app" / f"{abi}-{digest[:16]}.apk"
        if not apk.exists():
            say("building the app")
            apk.parent.mkdir(parents=True, exist_ok=True)
            for outdated in apk.parent.glob(f"{abi}-*.apk"):
                outdated.unlink()
            with scratch_folder(apk.parent) as scratch:
                _build(tools, sources, {f"lib/{abi}/{name}": path for name, path in libraries.items()}, key, scratch)
                Path(scratch, "signed.apk").replace(apk)
    return apk


def find_app_tools() -> _Tools:
    packages = {"aapt2": "aapt", "zipalign": "zipalign", "apksigner": "apksigner"}
    packages |= dict.fromkeys(["java", "javac", "keytool"], "default-jdk-headless")
    programs = {name: path for name in packages if (path := find_tool(name))}
    missing = [f"{name} ({package})" for name, package in packages.items() if name not in programs]
    resources = android_jar = find_in_sdk("platforms/*/android.jar")
    if android_jar is None:
        missing.append("android.jar (libandroid-23-java)")
    elif not zipfile.Path(android_jar, "resources.arsc").exists():
        resources = _DEBIAN_RESOURCES
        if not resources.exists():
            missing.append("framework-res.apk (android-framework-res)")
    if not (dexer := find_in_sdk("build-tools/*/lib/d8.jar") or find_in_sdk("build-tools/*/lib/dx.jar")):
        missing.append("d8 or dx (dalvik-exchange)")
    if missing:
        raise EdgekitError(
            f"building the app needs {', '.join(missing)}. Install a JDK and set ANDROID_HOME to an Android SDK,"
            " or install the Debian packages in brackets, or name a built app with --apk"
        )
    assert android_jar and resources and dexer
    return _Tools(programs, android_jar, resources, dexer)


def _signing_key(keytool: Path) -> Path:
    """Kept with the user's data and not in the cache, because Android refuses an update with another key."""
    key = platformdirs.user_data_path("edgekit") / "app.keystore"
    if not key.exists():
        key.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(key.parent) as scratch:
            new = scratch / key.name
            identity = ["-alias", "edgekit", "-dname", "CN=edgekit", "-keyalg", "RSA", "-validity", "36500"]
            run_tool(
                keytool, "-genkeypair", "-keystore", new, "-storepass", _PASSWORD, "-keypass", _PASSWORD, *identity
            )
            new.chmod(0o600)
            new.replace(key)
    return key


def _build(tools: _Tools, sources: Path, libraries: Mapping[str, Path], key: Path, scratch: Path) -> None:
    programs = tools.programs
    manifest, compiled, classes = scratch / "AndroidManifest.xml", scratch / "res.zip", scratch / "classes"
    unsigned, aligned = scratch / "unsigned.apk", scratch / "aligned.apk"
    # Gradle wants the package's name in build.gradle, and aapt2 in the manifest.
    text = (sources / manifest.name).read_text(encoding="utf-8")
    manifest.write_text(text.replace("<manifest ", f'<manifest package="{PACKAGE}" ', 1), encoding="utf-8")

    run_tool(programs["aapt2"], "compile", "--dir", sources / "res", "-o", compiled)
    versions = ["--min-sdk-version", str(ANDROID_API), "--target-sdk-version", str(TARGET_API), "--version-code", "1"]
    linking = ["--debug-mode", "--warn-manifest-validation", "--manifest", str(manifest), "--java", str(scratch)]
    run_tool(programs["aapt2"], "link", *versions, *linking, "-I", tools.resources, "-o", unsigned, compiled)
    java = sorted([*sources.rglob("*.java"), *scratch.rglob("R.java")])
    compile_java(programs["javac"], java, classes, "-bootclasspath", tools.android_jar)
    jar = shutil.make_archive(str(classes), "zip", classes)
    if tools.dexer.name == "d8.jar":
        dexing = ["com.android.tools.r8.D8", "--min-api", str(ANDROID_API), "--lib", str(tools.android_jar)]
        dexing += ["--output", str(scratch)]
    else:
        dexing = ["com.android.dx.command.Main", "--dex", f"--output={scratch / 'classes.dex'}"]
    run_tool(programs["java"], "-cp", tools.dexer, *dexing, jar)

    with zipfile.ZipFile(unsigned, "a", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, path in {"classes.dex": scratch / "classes.dex", **libraries}.items():
            archive.write(path, name)
    run_tool(programs["zipalign"], "4", unsigned, aligned)
    signing = ["--ks", str(key), "--ks-pass", f"pass:{_PASSWORD}", "--out", str(scratch / "signed.apk")]
    run_tool(programs["apksigner"], "sign", *signing, aligned)
