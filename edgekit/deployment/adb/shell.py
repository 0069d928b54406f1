"""Commands on a phone, with the exit status that not every transport gives."""

import shlex
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from edgekit.core.errors import EdgekitError
from edgekit.deployment.adb.transport import Connection, DisconnectedError

_STATUS = "edgekit-exit-status="
_LINES_KEPT = 3


class CommandFailedError(EdgekitError):
    def __init__(self, serial: str, status: int, said: str) -> None:
        super().__init__(f"a command on {serial} failed with status {status}: {said}")
        self.status, self.said = status, said


@dataclass(frozen=True)
class Shell:
    """With `package`, commands run as that app and in its folder."""

    connection: Connection
    package: str | None = None

    def run(self, *words: str) -> str:
        return self.script(shlex.join(words))

    def script(self, script: str) -> str:
        """For scripts whose every variable part is already quoted."""
        return "\n".join(self.lines(script))

    def lines(self, script: str) -> Generator[str]:
        command = f"({self.wrapped(script)}) 2>&1; echo {_STATUS}$?"
        pending, last_lines = b"", list[str]()
        with closing(self.connection.stream(command)) as chunks:
            for chunk in chunks:
                *whole_lines, pending = (pending + chunk).split(b"\n")
                for raw in whole_lines:
                    line, is_last, status = raw.decode(errors="replace").rstrip("\r").partition(_STATUS)
                    if line or not is_last:
                        last_lines = [*last_lines, line][-_LINES_KEPT:]
                        yield line
                    if is_last:
                        if int(status):
                            raise CommandFailedError(self.connection.serial, int(status), "; ".join(last_lines))
                        return
        raise DisconnectedError(self.connection.serial)

    def wrapped(self, script: str) -> str:
        return shlex.join(["run-as", self.package, "sh", "-c", script]) if self.package else script
