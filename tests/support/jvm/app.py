"""Runs the class that `edgekit sdk` writes on the JVM, with stand-ins for Android's classes and LiteRT's Kotlin."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from edgekit.deployment.android.tools import compile_java, find_tool
from edgekit.deployment.devices.host import litert_library
from edgekit.runtime import built
from edgekit.runtime.build import SOURCES
from edgekit.runtime.toolchains import zig

HERE = Path(__file__).parent
# Each photo is a hardware bitmap, as ImageDecoder makes them.
MAIN = """import android.graphics.Bitmap;
public class Main {{
  public static void main(String[] paths) throws Exception {{
    try ({name} model = new {name}(new android.content.Context())) {{
      for (String path : paths) {{
        Bitmap photo = new Bitmap(javax.imageio.ImageIO.read(new java.io.File(path)), Bitmap.Config.HARDWARE);
        {body}
      }}
    }}
  }}
}}"""


def build_bridge(folder):
    headers = Path(shutil.which("javac")).resolve().parents[1] / "include"
    sources = [
        HERE / "compiled_jni.c",
        *(SOURCES / f"bench/runner/{name}.c" for name in ("compiled_api", "libraries", "output")),
    ]
    flags = ["-std=gnu23", "-O1", "-shared", "-iquote", SOURCES, "-I", headers, "-I", headers / "linux"]
    zig("cc", *flags, *sources, "-o", folder / "bridge.so")


def run_on_photos(sdk, bridge, name, body, photos, scratch, libraries=None):
    """`body` is Java that sees `model` and `photo`. Returns the lines that it prints."""
    with zipfile.ZipFile(sdk / "edgekit.aar") as archive:
        jar = archive.extract("classes.jar", scratch)
    (scratch / "Main.java").write_text(MAIN.format(name=name, body=body))
    sources = [scratch / "Main.java", *HERE.rglob("*.java"), *sdk.glob("model/java/**/*.java")]
    compile_java(find_tool("javac"), sources, scratch / "classes", "-cp", jar)
    properties = {
        "assets": sdk / "model/assets",
        "bridge": bridge / "bridge.so",
        "litert": litert_library(),
        "java.library.path": libraries or built("host"),
        "file.encoding": "UTF-8",
    }
    command = ["java", *(f"-D{key}={value}" for key, value in properties.items()), "-cp", f"{scratch}/classes:{jar}"]
    result = subprocess.run([*command, "Main", *photos], capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()
