"""Straight to the phone over TCP or USB, with the adb-shell package, for computers without adb."""

import contextlib
import socket
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import usb1
from adb_shell import adb_device, exceptions
from adb_shell.auth.keygen import keygen, write_public_keyfile
from adb_shell.auth.sign_cryptography import CryptographySigner
from adb_shell.transport.base_transport import BaseTransport

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.deployment.adb import transport
from edgekit.deployment.adb.transport import READY, DisconnectedError, Listed, NotReadyError

_START_TLS = int.from_bytes(b"STLS", "little")
_CONNECT_SECONDS = 10
_LARGEST_MESSAGE, _MOST_STALE_READS, _STALE_READ_SECONDS = 1 << 20, 16, 0.1
_LINK_ERRORS = (
    OSError,
    exceptions.AdbConnectionError,
    exceptions.AdbTimeoutError,
    exceptions.InvalidChecksumError,
    exceptions.InvalidCommandError,
    exceptions.InvalidResponseError,
    exceptions.UsbReadFailedError,
    exceptions.UsbWriteFailedError,
)


class _Tcp(BaseTransport):  # type: ignore[misc]
    """adb-shell's own drops the rest of a short write, and spins on a closed socket."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._socket = socket.socket()

    def connect(self, transport_timeout_s: float) -> None:
        try:
            self._socket = socket.create_connection(self._address, _CONNECT_SECONDS)
        except OSError as error:
            raise transport.unreachable("{}:{}".format(*self._address), error.strerror or error) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def hang_up(self) -> None:
        """Ends a read in another thread."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def bulk_read(self, numbytes: int, transport_timeout_s: float) -> bytes:
        self._socket.settimeout(transport_timeout_s)
        if not (data := self._socket.recv(numbytes)):
            raise ConnectionResetError
        return data

    def bulk_write(self, data: bytes, transport_timeout_s: float) -> int:
        self._socket.settimeout(transport_timeout_s)
        self._socket.sendall(data)
        return len(data)


class _Usb(BaseTransport):  # type: ignore[misc]
    """Adds two things that adb does on USB, and adb-shell does not."""

    def __init__(self, link: Any) -> None:
        self._link, self._has_hung_up = link, False

    def connect(self, transport_timeout_s: float) -> None:
        self._link.connect(transport_timeout_s)
        # An interrupted run leaves half a message waiting, which would be taken for the answer to the handshake.
        with contextlib.suppress(exceptions.UsbReadFailedError):
            for _ in range(_MOST_STALE_READS):
                self._link.bulk_read(_LARGEST_MESSAGE, _STALE_READ_SECONDS)

    def close(self) -> None:
        self._link.close()

    def hang_up(self) -> None:
        """Ends another thread's reading after its next message."""
        self._has_hung_up = True

    def bulk_read(self, numbytes: int, transport_timeout_s: float) -> Any:
        if self._has_hung_up:
            raise ConnectionResetError
        return self._link.bulk_read(numbytes, transport_timeout_s)

    def bulk_write(self, data: bytes, transport_timeout_s: float) -> int:
        if self._link.bulk_write(data, transport_timeout_s) != len(data):
            raise ConnectionResetError
        # Only a packet that is not full ends a transfer.
        if len(data) % min(endpoint.getMaxPacketSize() for endpoint in self._link._setting.iterEndpoints()) == 0:
            self._link.bulk_write(b"", transport_timeout_s)
        return len(data)


class Direct:
    name = "direct"

    def listed(self) -> list[Listed]:
        """Whether a phone is authorised shows only on connecting."""
        return [listed for listed, _ in _usb_phones()]

    def connect(self, serial: str) -> "DirectConnection":
        if address := transport.network_address(serial):
            return DirectConnection(serial, _Tcp(address))
        for listed, link in _usb_phones():
            if listed.serial == serial and listed.state != READY:
                raise NotReadyError(serial, listed.state)
            if listed.serial == serial:
                return DirectConnection(serial, _Usb(link))
        raise transport.unknown_phone(serial, self.listed())


def _usb_phones() -> Iterator[tuple[Listed, Any]]:
    try:
        # Importing opens libusb, which fails where it is missing or the system has no USB.
        from adb_shell.transport.usb_transport import UsbTransport  # noqa: PLC0415
    except (OSError, usb1.USBError):
        return
    for number, link in enumerate(UsbTransport.find_all_adb_devices(), start=1):
        try:
            yield Listed(link.serial_number, READY), link
        except usb1.USBError as error:
            yield Listed(f"usb-{number}", _usb_state(error)), link


def _usb_state(error: Exception) -> str:
    return {usb1.USBErrorBusy: "busy", usb1.USBErrorAccess: "no permissions"}.get(type(error), "offline")


def _signer() -> Any:
    """adb's own key, so that a phone that trusts one trusts the other."""
    key = Path.home() / ".android" / "adbkey"
    with explained(f"cannot use the key {key}"):
        if not key.exists():
            key.parent.mkdir(exist_ok=True)
            key.touch(0o600)
            keygen(str(key))
        elif not key.with_suffix(".pub").exists():
            write_public_keyfile(str(key), str(key.with_suffix(".pub")))
        return CryptographySigner(str(key))


class DirectConnection:
    def __init__(self, serial: str, link: _Tcp | _Usb) -> None:
        self.serial, self._link = serial, link
        self._device = adb_device.AdbDevice(link, transport.SILENCE_SECONDS)
        self._has_prompted = False
        try:
            self._device.connect(
                [_signer()], _CONNECT_SECONDS, transport.AUTHORISATION_SECONDS, auth_callback=self._prompt
            )
        except (*_LINK_ERRORS, usb1.USBError) as error:
            self.close()
            raise NotReadyError(serial, self._state_after(error)) from error

    def stream(self, command: str) -> Generator[bytes]:
        # Here adbd reads through a terminal, which can lose what a shell writes just before it exits.
        # So the shell stays for as long as this side would wait for it.
        lingering = f"{command}; exec sleep {transport.SILENCE_SECONDS}"
        with contextlib.suppress(*_LINK_ERRORS):
            yield from self._device.streaming_shell(lingering, read_timeout_s=transport.SILENCE_SECONDS, decode=False)

    def push(self, local: Path, remote: str) -> None:
        try:
            self._device.push(str(local), remote, read_timeout_s=transport.SILENCE_SECONDS)
        except (exceptions.PushFailedError, exceptions.AdbCommandFailureException) as error:
            raise EdgekitError(f"cannot copy {local.name} to {self.serial}: {error}") from error
        except _LINK_ERRORS as error:
            raise DisconnectedError(self.serial) from error

    def close(self) -> None:
        # adb-shell closes under a lock that a reading thread holds nearly all the time, and takes again at once.
        self._link.hang_up()
        self._device.close()

    def _prompt(self, device: object) -> None:
        self._has_prompted = True
        say(f"waiting for you to allow debugging on {self.serial}")

    def _state_after(self, error: Exception) -> str:
        if isinstance(error, usb1.USBError):
            return _usb_state(error)
        if isinstance(error, exceptions.InvalidCommandError) and str(_START_TLS) in str(error):
            return "needs pairing"
        return "unauthorized" if self._has_prompted else "offline"
