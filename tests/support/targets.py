"""Every build of the delegate that can run on this machine, natively or emulated."""

import platform
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import pytest

from edgekit.deployment.devices.device import Programs
from edgekit.deployment.devices.host import litert_library
from edgekit.deployment.devices.process import EngineProcess
from edgekit.runtime import DELEGATE, LIB, RUNNER
from edgekit.runtime.build import VARIANTS as BUILT_VARIANTS
from edgekit.runtime.build import build

ARM_SYSROOT = Path("/usr/aarch64-linux-gnu")
# LiteRT reads this, and crashes on an x86 one.
ARM_CPUINFO = """processor\t: 0
Features\t: fp asimd atomics fphp asimdhp asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd0b
CPU revision\t: 4

"""
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
IS_ARM = platform.machine() == "aarch64"
NAMES = ["reference", "neon"] if IS_ARM else ["reference", "avx2", "avx512", "neon"]

# Each of the delegate's variants, and the target that has it.
VARIANTS = {name: (name, "fp32") for name in NAMES} | {
    "neon-fp16": ("neon", "fp16"),
    "reference-int8": ("reference", "int8"),
    "neon-sdot": ("neon", "int8"),
    "neon-int8": ("neon", "int8"),
}
if not IS_ARM:
    VARIANTS |= {"avx2-int8": ("avx2", "int8"), "avx512-vnni": ("avx512", "int8")}


FLOAT_VARIANTS = [name for name, (_, precision) in VARIANTS.items() if precision != "int8"]
INT8_VARIANTS = [name for name in VARIANTS if name not in FLOAT_VARIANTS]


@dataclass(frozen=True)
class Target:
    isa: str
    binaries: Path
    litert: Path
    prefix: tuple = ()

    def on_core(self, cpu):
        """Another of qemu's. A real core stays as it is."""
        return replace(self, prefix=tuple(cpu if word == "cortex-a76" else word for word in self.prefix))

    def start(self, model, threads=1, **options):
        programs = Programs([*self.prefix, self.binaries / RUNNER, "litert", self.litert], self.binaries / DELEGATE, [])
        return EngineProcess(programs.litert_command(model, threads, "fp32", {"isa": self.isa} | options))


def make_target(name, folder, downloads):
    if name == "neon" and not IS_ARM:
        return _neon_under_qemu(folder, downloads)
    if name == "avx512" and "avx512_vnni" not in CPU_FLAGS:
        # qemu has no AVX-512. This runs the same source, tiles and 16-lane layout as pairs of AVX2 instructions.
        build(
            folder,
            extra_flags=["-DAVX512_ON_AVX2"],
            variants=dict.fromkeys(BUILT_VARIANTS["x86_64"], ("-mcpu=x86_64_v3",)),
        )
        return Target(name, folder, litert_library())
    return Target(name, LIB / "host", litert_library())


def _neon_under_qemu(folder, downloads):
    if not shutil.which("qemu-aarch64") or not (ARM_SYSROOT / "lib/libstdc++.so.6").exists():
        pytest.skip("needs qemu-aarch64 and an arm64 libc (Debian: qemu-user, libstdc++6-arm64-cross)")
    sysroot = folder / "sysroot"
    (sysroot / "proc").mkdir(parents=True)
    (sysroot / "proc/cpuinfo").write_text(ARM_CPUINFO)
    (sysroot / "lib").symlink_to(ARM_SYSROOT / "lib")
    build(folder, "aarch64")
    return Target("neon", folder, _arm_litert(folder, downloads), ("qemu-aarch64", "-cpu", "cortex-a76", "-L", sysroot))


def _arm_litert(folder, downloads):
    version = metadata.version("litert-lm-api")
    pattern = f"litert_lm_api-{version}-*aarch64.whl"
    if not any(downloads.glob(pattern)):
        wheel = ["--no-deps", "--only-binary", ":all:", "--platform", "manylinux_2_27_aarch64"]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", downloads]
        subprocess.run([*pip, *wheel, f"litert-lm-api=={version}"], check=True)
    with zipfile.ZipFile(next(downloads.glob(pattern))) as archive:
        return Path(archive.extract("litert_lm/liblitert-lm.so", folder))
