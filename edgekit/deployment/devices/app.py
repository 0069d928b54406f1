"""An Android phone, with the runner inside the benchmark app, which Android schedules as it does users' own apps."""

import contextlib
import shlex
import time
import zipfile
from collections.abc import Generator, Mapping
from pathlib import Path

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.deployment.adb import transport
from edgekit.deployment.adb.shell import Shell
from edgekit.deployment.adb.sync import HOME, checksums, sync_files
from edgekit.deployment.android.apk import PACKAGE, cached_apk
from edgekit.deployment.android.libraries import RUNNER_AS_LIBRARY, LibraryChoice
from edgekit.deployment.android.mnn_release import MNN
from edgekit.deployment.devices import screen
from edgekit.deployment.devices.phone import Phone

_BUNDLES = "files/bundles"
# Each look starts processes on the phone, so it is seldom.
_SECONDS_BETWEEN_LOOKS = 3
# pm may say nothing for minutes, while the phone scans the app or waits for its owner's consent.
_INSTALL = "pm install -r {apk} & while kill -0 $! 2>/dev/null; do sleep 1; echo; done; rm -f {apk}"


class PhoneApp(Phone):
    def __init__(self, connection: transport.Connection, libraries: LibraryChoice, apk: Path | None) -> None:
        super().__init__(connection, libraries)
        self._as_app, self._apk = Shell(connection, PACKAGE), apk
        self.record = self.record.model_copy(update={"runs_in": "app"})

    def run_plan(self, name: str, files: Mapping[str, Path]) -> Generator[str]:
        records = f"{_BUNDLES}/{name}/records.tsv"
        self.keep(name, files)
        self._stop_app()
        self._shell.script(screen.RESTORE)
        self._as_app.run("rm", "-f", records, f"{_BUNDLES}/{name}/layers.tsv")
        said = self._shell.run("am", "start", "-n", f"{PACKAGE}/.DeployActivity", "--es", "bundle", name)
        if "Error" in said:
            raise EdgekitError(f"cannot start the app on {self.record.name}: {said.splitlines()[-1]}")
        try:
            # The app's window turns the screen on, and keeps it on.
            yield from self._screen_state()
            yield from self._follow(records)
            yield from self._screen_state()
        except BaseException:
            with contextlib.suppress(EdgekitError):
                self._shell.run("am", "force-stop", PACKAGE)
            raise

    def keep(self, name: str, files: Mapping[str, Path]) -> None:
        sync_files(self._as_app, f"{_BUNDLES}/{name}", files)

    def _screen_state(self) -> list[str]:
        return self._shell.script(f"{screen.READ_STATE}; true").splitlines()

    def _follow(self, records: str) -> Generator[str]:
        seen, last_news = 0, time.monotonic()
        while time.monotonic() - last_news < transport.SILENCE_SECONDS:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            # The dot ends a line that is still being written, which is left for the next look.
            lines = list(self._as_app.lines(f"tail -n +{seen + 1} {shlex.quote(records)} 2>/dev/null; echo ."))[:-1]
            if lines:
                seen, last_news = seen + len(lines), time.monotonic()
                yield from lines
                if lines[-1].startswith("done\t"):
                    return
        raise EdgekitError(
            f"the app on {self.record.name} stopped or crashed: unlock the phone, leave the app in front, and try again"
        )

    def _install_libraries(self) -> str | None:
        abi, apk, why_no_mnn = self.record.abi, self._apk, None
        if apk is None:
            files, why_no_mnn = self._libraries.files_with_mnn(abi)
            apk = cached_apk(abi, files)
        with explained(f"cannot read {apk} as an APK"), zipfile.ZipFile(apk) as archive:
            names = archive.namelist()
        if f"lib/{abi}/{RUNNER_AS_LIBRARY}" not in names:
            raise EdgekitError(f"{apk} is not edgekit's app for {abi}")
        installed = self._installed_apk()
        if not installed or checksums(self._shell, [installed]).get(installed) != sha256(apk):
            self._install(apk)
        return None if f"lib/{abi}/{MNN}" in names else why_no_mnn or f"{apk.name} was built without {MNN}"

    def _install(self, apk: Path) -> None:
        sync_files(self._shell, HOME, {"app.apk": apk})
        said = " ".join(self._shell.script(_INSTALL.format(apk=f"{HOME}/app.apk")).split())
        if "Success" not in said:
            is_other_key = "UPDATE_INCOMPATIBLE" in said
            cure = "run 'edgekit deploy --clean' first" if is_other_key else "unlock it, and allow installing over USB"
            raise EdgekitError(f"{self.record.name} refused the app ({said}): {cure}")
