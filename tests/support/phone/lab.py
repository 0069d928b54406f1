"""A private network with an adb server in it, and real adb daemons dressed as phones, with mksh and toybox."""

import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from edgekit.deployment.devices.host import litert_library
from edgekit.runtime import LIB
from edgekit.runtime.toolchains import zig
from tests.support.targets import ARM_CPUINFO
from tests.support.tools import UNPACKED, require

HERE = Path(__file__).parent
HOST_ABI = {"x86_64": "x86_64", "aarch64": "arm64-v8a"}[platform.machine()]
ELF_AARCH64 = r":qemu-aarch64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:" + (
    r"\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff"
)
# Real phones on this computer's USB are hidden too.
SET_UP = """ip link set lo up
for usb in /dev/bus/usb /sys/bus/usb; do [ ! -d $usb ] || mount -t tmpfs none $usb; done
echo ready; exec cat"""


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@dataclass
class Phone:
    serial: str
    port: int
    folder: Path

    @property
    def data(self):
        return self.folder / "data"


class Lab:
    def __init__(self, folder):
        require("adb", "bwrap", "ip", "mksh", "nsenter", "pkill", "ss", "toybox", "unshare", unpacked=True)
        self.folder, self._started = folder, []
        # The server looks for emulators up to port 5585.
        self._ports = itertools.count(6000)
        self._holder = subprocess.Popen(
            ["unshare", "-Urnm", "sh", "-ec", SET_UP], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if self._holder.stdout.readline() != b"ready\n":
            pytest.skip("needs user namespaces")
        self._libraries = next(UNPACKED.glob("usr/lib/*/android"))
        zig("cc", "-shared", "-O1", HERE / "listen.c", self._libraries / "libbase.so.0", "-o", folder / "listen.so")
        # A library that only names the real one, whose 130 MB would take most of each test's time to send.
        (folder / "empty.c").touch()
        zig("cc", "-O1", "-c", folder / "empty.c", "-o", folder / "empty.o")
        zig(
            "ld.lld",
            "-shared",
            "-rpath",
            litert_library().parent,
            folder / "empty.o",
            litert_library(),
            "-o",
            folder / "litert.so",
        )
        self.host_build = ["--runtime", LIB / "host", "--litert-lib", folder / "litert.so"]
        self.reset()

    def reset(self):
        """No phones, and a new adb server."""
        self._stop_all()
        self._listen(5037, "adb", "nodaemon", "server")

    def close(self):
        self._stop_all()
        self._holder.communicate()

    def start(self, *command, **options):
        inside = [
            "nsenter",
            "-t",
            str(self._holder.pid),
            "-U",
            "-n",
            "-m",
            "--preserve-credentials",
            f"--wd={Path.cwd()}",
        ]
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("ADB_", "ANDROID_ADB"))}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        process = subprocess.Popen(
            [*inside, "env", "--default-signal=INT", *map(str, command)],
            env=environment | {"HOME": str(self.folder), "https_proxy": "http://127.0.0.1:1"},
            text=True,
            **options,
        )
        self._started.append(process)
        return process

    def run(self, *command):
        return finish(self.start(*command))

    def start_edgekit(self, *arguments):
        return self.start(sys.executable, "-m", "edgekit", *arguments)

    def edgekit(self, *arguments):
        return finish(self.start_edgekit(*arguments))

    def deploy(self, bundle, output, *options, build=None):
        """Must succeed. Returns the report and the progress."""
        result = self.edgekit(
            "deploy",
            bundle,
            "-o",
            output,
            "--profile",
            "quick",
            "--json",
            *(self.host_build if build is None else build),
            *options,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout), result.stderr

    def shell(self, phone, command):
        self.run("adb", "connect", phone.serial)
        return self.run("adb", "-s", phone.serial, "wait-for-device", "shell", command)

    def peer(self, kind, *arguments, port=None):
        port = port or next(self._ports)
        return f"127.0.0.1:{port}", self._listen(port, sys.executable, HERE / "peers.py", kind, port, *arguments)

    def phone(self, abi=HOST_ABI, properties=None, system=None, arm_sysroot=None, storage_bytes=None):
        """With `arm_sysroot`, arm64 programs run under qemu. `system` holds more files for /system."""
        port = next(self._ports)
        folder = self.folder / str(port)
        shutil.copytree(HERE / "bin", folder / "system/bin")
        for name in subprocess.check_output(["toybox"], text=True).split():
            (folder / "system/bin" / name).symlink_to(shutil.which("toybox"))
        (folder / "system/bin/sh").symlink_to(shutil.which("mksh"))
        if system:
            shutil.copytree(system, folder / "system", dirs_exist_ok=True)
        (folder / "data/local/tmp").mkdir(parents=True)
        properties = {
            "ro.product.model": "Test Phone",
            "ro.serialno": port,
            "ro.soc.model": "T1",
            "ro.product.cpu.abilist": abi,
            "ro.build.version.sdk": "28",
            "ro.kernel.qemu": "1" if arm_sysroot else "",
        } | (properties or {})
        (folder / "system/properties").write_text("".join(f"[{key}]: [{value}]\n" for key, value in properties.items()))
        _write_sysfs(folder / "sys")

        box = ["bwrap", "--die-with-parent", "--unshare-pid", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for top in map(Path, ["/bin", "/lib", "/lib64"]):
            # PoCL finds its headers through /lib/.., which must still lead to /usr.
            box += ["--symlink", top.readlink(), top] if top.is_symlink() else ["--ro-bind-try", top, top]
        for top in ["/etc", "/usr", UNPACKED, self.folder, Path(sys.prefix).resolve(), arm_sysroot]:
            box += ["--ro-bind-try", top, top] if top else []
        # adbd's Linux build starts /bin/sh, which leads to this.
        box += ["--ro-bind", shutil.which("mksh"), Path("/bin/sh").resolve()]
        box += [word for name in ("system", "sys") for word in ("--ro-bind", folder / name, f"/{name}")]
        box += ["--bind", folder / "data", "/data"]
        if storage_bytes:
            box += ["--size", storage_bytes, "--tmpfs", "/data/local/tmp"]
        settings = {"PATH": "/system/bin:/usr/bin:/bin", "LISTEN": f"tcp:{port}"}
        settings |= {"POCL_CACHE_DIR": "/tmp", "POCL_WORK_GROUP_SPECIALIZATION": "0"}
        # PoCL would look for its cores and memory in /sys.
        settings["HWLOC_SYNTHETIC"] = "numa:1(memory=4GB) core:2 pu:1"
        if arm_sysroot:
            self._emulate_arm()
            (folder / "cpuinfo").write_text(ARM_CPUINFO + ARM_CPUINFO.replace(": 0\n", ": 1\n", 1))
            box += ["--ro-bind", folder / "cpuinfo", "/proc/cpuinfo"]
            settings |= {"QEMU_LD_PREFIX": arm_sysroot, "QEMU_CPU": "cortex-a76"}
        settings |= {"LD_LIBRARY_PATH": self._libraries, "LD_PRELOAD": self.folder / "listen.so"}
        daemon = UNPACKED / "usr/lib/android-sdk/platform-tools/adbd"
        self._listen(
            port, *box, "--chdir", "/", "env", "-i", *(f"{key}={value}" for key, value in settings.items()), daemon
        )
        return Phone(f"127.0.0.1:{port}", port, folder)

    def _emulate_arm(self):
        mount = self.folder / "binfmt"
        if not mount.exists():
            mount.mkdir()
            script = 'mount -t binfmt_misc none "$0" && printf %s "$1" > "$0/register"'
            if self.run("sh", "-c", script, mount, f"{ELF_AARCH64}:{shutil.which('qemu-aarch64')}:").returncode:
                mount.rmdir()
                pytest.skip("needs binfmt_misc in a user namespace (Linux 6.7)")

    def _listen(self, port, *command):
        with (self.folder / f"{port}.log").open("w") as log:
            process = self.start(*command, stdout=log, stderr=log)
        wait_until(lambda: process.poll() is not None or self.run("ss", "-Hltn", f"sport = :{port}").stdout)
        assert process.poll() is None, (self.folder / f"{port}.log").read_text()
        return process

    def _stop_all(self):
        while self._started:
            with self._started.pop() as process:
                process.kill()


def finish(process):
    stdout, stderr = process.communicate(timeout=240)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def _write_sysfs(root):
    """Core 0 is little, and core 1 big."""
    files = {"class/thermal/thermal_zone0/type": "cpu-1-0", "class/thermal/thermal_zone0/temp": 41500}
    files |= {f"devices/system/cpu/{name}": "0-1" for name in ("possible", "present", "online")}
    for core, khz in enumerate([1_800_000, 2_800_000]):
        files |= {
            f"devices/system/cpu/cpu{core}/cpufreq/{name}": khz for name in ("cpuinfo_max_freq", "scaling_cur_freq")
        }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")
