"""The native parts: the delegate, the runner and the JNI library, and where their builds are."""

from pathlib import Path

from edgekit.core.errors import EdgekitError

LIB = Path(__file__).parent / "lib"
HEADER = Path(__file__).parent / "include" / "edgekit_delegate.h"
DELEGATE = "libedgekit_delegate.so"
RUNNER = "edgekit-runner"
# The same as a library, for the host alone.
RUNNER_LIBRARY = "libedgekit_engines.so"
JNI = "libedgekit_jni.so"
# The name under which LiteRT 2 looks for its GPU accelerator, and finds edgekit's.
APP_WIDE = "libLiteRtGpuAccelerator.so"
APP_WIDE_ON = {"linux": APP_WIDE, "darwin": "libLiteRtGpuAccelerator.dylib", "win32": "libLiteRtGpuAccelerator.dll"}
TARGET_OF_ABI = {"arm64-v8a": "android-arm64", "x86_64": "android-x86_64"}


def delegate_path(target: str = "host") -> str:
    """The delegate library for `host`, `android-arm64` or `android-x86_64`."""
    return str(built(target) / DELEGATE)


def built(target: str) -> Path:
    """The folder of one target's binaries."""
    targets = sorted(path.parent.name for path in LIB.glob(f"*/{DELEGATE}"))
    if target not in targets:
        raise EdgekitError(f"this edgekit has no binaries for {target} (it has: {', '.join(targets) or 'none'})")
    return LIB / target
