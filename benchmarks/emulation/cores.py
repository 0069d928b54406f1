"""The cores that can be estimated. Each name is also llvm-mca's."""

from dataclasses import dataclass
from pathlib import Path

from edgekit.deployment.engines.base import Engine

_ARMV8_2 = "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"
_ARMV9 = f"{_ARMV8_2} sha3 sha512 asimdfhm jscvt fcma i8mm bf16"
# No core in qemu 7.2 but `max` has i8mm. These have no SME, and many phones turn SVE off.
_WITH_I8MM = "max,sve=off,sme=off,pauth=off"


@dataclass(frozen=True)
class Core:
    """`emulated` is qemu's CPU, which sets HWCAP. XNNPACK also goes by `part`, and tiles by the sizes of the caches."""

    name: str
    emulated: str
    machine: str = "aarch64"
    part: int = 0
    features: str = ""
    cache_kilobytes: tuple[int, ...] = ()

    def can_run(self, spec: Engine) -> bool:
        """With AVX2, XNNPACK has no sparse path, and edgekit no fp16."""
        return self.machine == "aarch64" or (spec.precision != "fp16" and spec.name != "litert-sparse")

    def write_system_files(self, root: Path) -> None:
        """What Linux would show of one such core. qemu falls back on the host's files for any that `root` lacks."""
        fields = {"processor\t": 0, "Features\t": self.features, "CPU implementer\t": "0x41", "CPU architecture": 8}
        fields |= {"CPU variant\t": "0x1", "CPU part\t": hex(self.part), "CPU revision\t": 0}
        texts = {"proc/cpuinfo": "".join(f"{key}: {value}\n" for key, value in fields.items())}
        in_sys = dict.fromkeys(["possible", "present", "online", "cpu0/topology/core_siblings_list"], "0")
        in_sys |= dict.fromkeys(["cpu0/topology/cluster_cpus_list", "cpu0/cache/index2/shared_cpu_list"], "0")
        for index, (level, size) in enumerate(zip((1, 1, 2, 3), self.cache_kilobytes, strict=True)):
            in_sys |= {f"cpu0/cache/index{index}/level": str(level), f"cpu0/cache/index{index}/size": f"{size}K"}
        for name, text in (texts | {f"sys/devices/system/cpu/{name}": text for name, text in in_sys.items()}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")


# qemu would count each byte of a `rep movsb` as an instruction.
ZEN3 = Core("znver3", "EPYC-Milan,check=off,erms=off,fsrm=off", "x86_64")
CAVEATS = {
    "cortex-a55": "llvm-mca's Cortex-A55 flatters edgekit: unlike the real core, it pairs `fmla` with 128-bit loads,"
    " and does not pair `sdot` with the 64-bit ones of XNNPACK's kernels."
}
CORES = {
    core.name: core
    for core in [
        Core("cortex-x3", _WITH_I8MM, part=0xD4E, features=_ARMV9, cache_kilobytes=(64, 64, 1024, 8192)),
        Core("cortex-a710", _WITH_I8MM, part=0xD47, features=_ARMV9, cache_kilobytes=(32, 32, 512, 8192)),
        # It stands for the Cortex-A76, which llvm-mca models as an A57.
        Core("neoverse-n1", "cortex-a76", part=0xD0B, features=_ARMV8_2, cache_kilobytes=(64, 64, 512, 2048)),
        Core("cortex-a510", _WITH_I8MM, part=0xD46, features=_ARMV9, cache_kilobytes=(32, 32, 256, 8192)),
        Core("cortex-a55", "cortex-a76", part=0xD05, features=_ARMV8_2, cache_kilobytes=(32, 32, 128, 2048)),
        ZEN3,
    ]
}
