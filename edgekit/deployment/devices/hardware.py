"""Cores, temperature and battery, as far as Linux and Android tell them without root."""

import re
from dataclasses import dataclass

from edgekit.core.errors import EdgekitError
from edgekit.deployment.report.schema import DeviceState

_CPU = "/sys/devices/system/cpu/cpu[0-9]*"
_FILES = f"{_CPU}/cpu_capacity {_CPU}/cpufreq/cpuinfo_max_freq {_CPU}/cpufreq/scaling_cur_freq"
_THERMAL = "/sys/class/thermal/thermal_zone*"
# Prints each readable file as PATH:CONTENT.
SCRIPT = f"grep -sH . {_FILES} {_THERMAL}/type {_THERMAL}/temp; grep -iE '^(features|model name)' /proc/cpuinfo; true"
# The shell often may not read the thermal zones, and Android 10 and later tell their temperatures this way too.
PHONE_SCRIPT = f"{SCRIPT}; ls /vendor/lib64/libOpenCL*.so; dumpsys battery; dumpsys thermalservice; true"
# Zones named like cpu-hw-trip-0 hold a limit, and not a reading.
_CPU_SENSOR = re.compile(r"^(?!.*trip).*(cpu|big|little|soc|tsens|x86_pkg|k10temp)", re.IGNORECASE)
_ANDROID_CPU_TYPE = "0"


@dataclass(frozen=True)
class Hardware:
    speeds: dict[int, tuple[int, int]]  # for each core, the scheduler's capacity and the top frequency
    has_fp16: bool
    cpu_name: str | None
    state: DeviceState
    has_vendor_opencl: bool = False

    def tiers(self) -> list[list[int]]:
        """Cores of equal speed, fastest first."""
        speeds = sorted(set(self.speeds.values()), reverse=True)
        return [[core for core in sorted(self.speeds) if self.speeds[core] == speed] for speed in speeds]

    def choose_cores(self, wanted: str | list[int], threads: int) -> list[int]:
        """No cores means no pinning."""
        if isinstance(wanted, list):
            if self.speeds and (absent := sorted(set(wanted) - self.speeds.keys())):
                raise EdgekitError(f"the profile names core {absent[0]}, and the device has {sorted(self.speeds)}")
            return sorted(set(wanted))
        tiers, chosen = self.tiers(), list[int]()
        if wanted != "all" and len(tiers) > 1:
            for tier in tiers if wanted == "big" else reversed(tiers):
                chosen += tier if len(chosen) < threads else []
        return sorted(chosen)

    def spare_cores(self, wanted: str | list[int]) -> list[int]:
        """For when the system keeps its very fastest cores to itself, and for when none are chosen."""
        tiers = self.tiers()
        if wanted == "all" or (len(tiers) == 1 and not isinstance(wanted, list)):
            return sorted(self.speeds)
        return sorted(core for tier in tiers[:-1] for core in tier) if wanted == "big" else []

    def are_little(self, cores: list[int]) -> bool:
        tiers = self.tiers()
        return len(tiers) > 1 and bool(cores) and set(cores) <= set(tiers[-1])


def parse_hardware(text: str) -> Hardware:
    """From the output of SCRIPT or PHONE_SCRIPT."""

    def by_number(pattern: str) -> dict[int, str]:
        return {int(number): value for number, value in re.findall(pattern, text, re.MULTILINE)}

    def field(name: str) -> str | None:
        found = re.search(rf"^\s*{name}\s*: (.+)$", text, re.MULTILINE)
        return found[1].strip() if found else None

    capacities, tops = by_number(r"/cpu(\d+)/cpu_capacity:(\d+)$"), by_number(r"/cpu(\d+)/.*max_freq:(\d+)$")
    sensors = by_number(r"zone(\d+)/type:(.*)$")
    readings = [
        int(value)
        for zone, value in by_number(r"zone(\d+)/temp:(\d+)$").items()
        if _CPU_SENSOR.search(sensors.get(zone, ""))
    ]
    # Thousandths of a degree. Some zones with a CPU's name hold other things, such as current limits.
    degrees = [value / 1000 for value in readings if 1000 < value < 150_000] or _android_cpu_degrees(text)
    level, tenths, status = field("level"), field("temperature"), field("Thermal Status")
    return Hardware(
        speeds={
            core: (int(capacities.get(core, 0)), int(tops.get(core, 0))) for core in capacities.keys() | tops.keys()
        },
        has_fp16="asimdhp" in (field("Features") or "").split(),
        cpu_name=field("model name"),
        has_vendor_opencl=bool(re.search(r"^/vendor/lib64/libOpenCL[\w-]*\.so$", text, re.MULTILINE)),
        state=DeviceState(
            cpu_celsius=max(degrees, default=None),
            core_mhz={core: int(khz) // 1000 for core, khz in by_number(r"/cpu(\d+)/.*cur_freq:(\d+)$").items()},
            battery_percent=int(level) if level else None,
            battery_celsius=int(tenths) / 10 if tenths else None,
            charging=bool(re.search(r"powered: true", text)) if level else None,
            thermal_status=int(status) if status and status.isdecimal() else None,
        ),
    )


def _android_cpu_degrees(text: str) -> list[float]:
    """The service also lists cached ones, which are as old as the last change of a sensor's status."""
    current = text.partition("Current temperatures from HAL:")[2]
    sensors = re.findall(r"Temperature\{mValue=(\d+\.?\d*), mType=(-?\d+), mName=([^,]*)", current)
    return [
        float(value)
        for value, kind, name in sensors
        if (kind == _ANDROID_CPU_TYPE or (kind == "-1" and _CPU_SENSOR.search(name))) and 1 < float(value) < 150
    ]
