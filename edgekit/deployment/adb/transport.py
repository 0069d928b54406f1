"""What both ways of reaching a phone offer."""

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edgekit.core.errors import EdgekitError

# Long commands print something every few seconds, so this much silence means a lost connection.
SILENCE_SECONDS = 30
AUTHORISATION_SECONDS = 20
READY = "device"
_CURES = {
    "unauthorized": "is not authorised: unlock it and accept the 'Allow USB debugging?' prompt, then try again",
    "offline": "is offline: unplug it and plug it in again, or turn debugging off and on",
    "no permissions": "is closed to this user: add a udev rule for it (Debian: android-sdk-platform-tools-common)",
    "busy": "is busy: another program, probably an adb server, holds it. Put adb on the PATH, or run 'adb kill-server'",
    "needs pairing": (
        "accepts only TLS, as wireless debugging does from Android 11, and that needs the adb server:"
        " install adb and run 'adb pair', or use USB"
    ),
}


@dataclass(frozen=True)
class Listed:
    serial: str
    state: str


class NotReadyError(EdgekitError):
    def __init__(self, serial: str, state: str) -> None:
        super().__init__(f"the phone {serial} {_CURES.get(state, f'is in the state {state!r}: start Android on it')}")
        self.state = state


class DisconnectedError(EdgekitError):
    def __init__(self, serial: str) -> None:
        super().__init__(f"lost the connection to {serial}: check its cable or network, and run the command again")


class Connection(Protocol):
    serial: str

    def stream(self, command: str) -> Generator[bytes]:
        """A shell command's stdout and stderr as they come. It may just end when the connection is lost."""

    def push(self, local: Path, remote: str) -> None: ...

    def close(self) -> None: ...


class Transport(Protocol):
    name: str

    def listed(self) -> list[Listed]: ...

    def connect(self, serial: str) -> Connection:
        """`serial` is one that is listed, or HOST:PORT."""


def network_address(serial: str) -> tuple[str, int] | None:
    host, _, port = serial.rpartition(":")
    return (host.strip("[]"), int(port)) if host and port.isdecimal() and int(port) < 1 << 16 else None


def unknown_phone(serial: str, listed: list[Listed]) -> EdgekitError:
    present = ", ".join(phone.serial for phone in listed) or "none"
    return EdgekitError(f"unknown device {serial!r} (connected: {present}); expected host, a serial or HOST:PORT")


def unreachable(serial: str, cause: object) -> EdgekitError:
    return EdgekitError(f"cannot reach {serial} ({cause}): check the address, and that wireless debugging is on")
