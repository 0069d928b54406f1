"""An Android phone, with the runner started from adb's shell."""

import re
import shlex
from collections.abc import Generator, Mapping
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.deployment.adb.shell import CommandFailedError, Shell
from edgekit.deployment.adb.sync import HOME, sync_files
from edgekit.deployment.adb.transport import Connection
from edgekit.deployment.android.apk import PACKAGE
from edgekit.deployment.android.libraries import LITERT, RUNNER_AS_LIBRARY, LibraryChoice
from edgekit.deployment.android.mnn_release import MNN
from edgekit.deployment.devices import hardware, screen
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.report.schema import DeviceRecord
from edgekit.runtime import DELEGATE, TARGET_OF_ABI
from edgekit.runtime.toolchains import ANDROID_API

_LIBRARIES = f"{HOME}/lib"
_EMULATED_HARDWARE = re.compile(r"goldfish|ranchu|cutf|vsoc|vbox")


class Phone:
    def __init__(self, connection: Connection, libraries: LibraryChoice) -> None:
        self._shell, self._libraries = Shell(connection), libraries
        properties = dict(re.findall(r"^\[(.+?)\]: \[(.*)\]$", self._shell.script("getprop; true"), re.MULTILINE))
        tiers = self.read_hardware().tiers()

        def first(*names: str) -> str:
            return next((properties[name] for name in names if properties.get(name)), "")

        sdk = first("ro.build.version.sdk")
        self.record = DeviceRecord(
            name=connection.serial,
            emulated=first("ro.kernel.qemu", "ro.boot.qemu") == "1"
            or bool(_EMULATED_HARDWARE.search(first("ro.hardware"))),
            cpu=first("ro.soc.model", "ro.board.platform", "ro.hardware"),
            # The first is the native one. An emulator lists ARM too, which it only translates.
            abi=first("ro.product.cpu.abilist", "ro.product.cpu.abi").split(",")[0],
            cores=sum(map(len, tiers)) or int(self._shell.script("grep -c ^processor /proc/cpuinfo; true")),
            core_tiers=tiers,
            model=first("ro.product.model"),
            android_api=int(sdk) if sdk.isdecimal() else None,
            runs_in="shell",
        )

    def read_hardware(self) -> hardware.Hardware:
        return hardware.parse_hardware(self._shell.script(hardware.PHONE_SCRIPT))

    def install(self) -> Programs:
        record = self.record
        if record.abi not in TARGET_OF_ABI:
            raise EdgekitError(
                f"{record.name} runs the ABI {record.abi or '(none given)'}, and edgekit needs"
                f" {' or '.join(TARGET_OF_ABI)}: use a phone with 64-bit Android"
            )
        if (record.android_api or 0) < ANDROID_API:
            raise EdgekitError(f"{record.name} has API level {record.android_api}: use a phone with Android 8 or later")
        why_no_mnn = self._install_libraries()
        runner = f"@/{RUNNER_AS_LIBRARY}"
        return Programs([runner, "litert", f"@/{LITERT}"], f"@/{DELEGATE}", [runner, "mnn", f"@/{MNN}"], why_no_mnn)

    def run_plan(self, name: str, files: Mapping[str, Path]) -> Generator[str]:
        folder = f"{HOME}/bundles/{name}"
        sync_files(self._shell, folder, files)
        self._stop_app()
        command = shlex.join([f"{_LIBRARIES}/{RUNNER_AS_LIBRARY}", "conduct", folder, _LIBRARIES])
        try:
            yield from self._shell.lines(screen.with_screen_on(command))
        except CommandFailedError as error:
            said = error.said.rpartition("; ")[2]
            cause = f"status {error.status}" if "\t" in said or not said or screen.is_state(said) else said
            raise EdgekitError(
                f"the runner crashed on {self.record.name} ({cause}): close other apps and try again;"
                " 'adb logcat -b crash' has the details"
            ) from error

    def keep(self, name: str, files: Mapping[str, Path]) -> None:
        """The shell has no screen."""

    def clean(self) -> None:
        self._shell.script(f"{screen.RESTORE}; rm -rf {HOME}")
        if self._installed_apk():
            self._shell.run("pm", "uninstall", PACKAGE)

    def _stop_app(self) -> None:
        """It may still be measuring after a lost connection."""
        self._shell.script(f"am force-stop {PACKAGE}; true")

    def _install_libraries(self) -> str | None:
        """Returns why MNN is not among them."""
        files, why_no_mnn = self._libraries.files_with_mnn(self.record.abi)
        sync_files(self._shell, _LIBRARIES, files)
        return why_no_mnn

    def _installed_apk(self) -> str | None:
        found = re.search(r"^package:(.+)$", self._shell.script(f"pm path {PACKAGE}; true"), re.MULTILINE)
        return found[1] if found else None
