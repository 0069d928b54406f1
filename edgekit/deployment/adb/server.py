"""Through the adb server, by way of its own client program: USB, wireless debugging and emulators."""

import os
import subprocess
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from edgekit.core.errors import EdgekitError, explained
from edgekit.deployment.adb import transport
from edgekit.deployment.adb.transport import READY, DisconnectedError, Listed, NotReadyError

_SECONDS_BETWEEN_PINGS = 5
_SETTLING_STATES = ("authorizing", "connecting")
_SETTLING_SECONDS = 5


class AdbServer:
    name = "server"

    def __init__(self, adb: Path) -> None:
        self._adb = adb

    def listed(self) -> list[Listed]:
        deadline = time.monotonic() + _SETTLING_SECONDS
        while True:
            rows = [line.split("\t", 1) for line in self._ask("devices").splitlines() if "\t" in line]
            # "no permissions" is followed by advice.
            phones = [Listed(serial, state.split(" (")[0].split(";")[0]) for serial, state in rows]
            if time.monotonic() > deadline or not any(phone.state in _SETTLING_STATES for phone in phones):
                return phones
            time.sleep(0.2)

    def connect(self, serial: str) -> "ServerConnection":
        states = {phone.serial: phone.state for phone in self.listed()}
        if transport.network_address(serial) and states.get(serial) != READY:
            # The server would otherwise keep a dead connection, and only retry it now and then.
            if states.get(serial) == "offline":
                self._ask("disconnect", serial)
            answer = self._ask("connect", serial)
            states = {phone.serial: phone.state for phone in self.listed()}
            if serial not in states:
                raise transport.unreachable(serial, answer.strip())
        if serial not in states:
            raise transport.unknown_phone(serial, self.listed())
        if states[serial] != READY:
            raise NotReadyError(serial, states[serial])
        return ServerConnection(self._adb, serial)

    def _ask(self, *arguments: str) -> str:
        with explained("the adb server does not answer; try 'adb kill-server'"):
            result = subprocess.run(
                [self._adb, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=transport.SILENCE_SECONDS,
                check=False,
            )
            if result.returncode and arguments == ("devices",):
                raise OSError(result.stderr.strip().rpartition("\n")[2])
        return result.stdout + result.stderr


def _read_unless_silent(client: subprocess.Popen[bytes]) -> bytes:
    """By a timer, since Windows cannot wait on a pipe with a timeout."""
    assert client.stdout
    timer = threading.Timer(transport.SILENCE_SECONDS, client.kill)
    timer.daemon = True
    timer.start()
    try:
        return os.read(client.stdout.fileno(), 1 << 16)
    finally:
        timer.cancel()


class ServerConnection:
    def __init__(self, adb: Path, serial: str) -> None:
        self._adb, self.serial = adb, serial
        self._is_closed = False
        self._clients: set[subprocess.Popen[bytes]] = set()

    def stream(self, command: str) -> Generator[bytes]:
        with self._client("shell", command) as client:
            while chunk := _read_unless_silent(client):
                yield chunk

    def push(self, local: Path, remote: str) -> None:
        with self._client("push", str(local.resolve()), remote) as client:
            while True:
                try:
                    said = client.communicate(timeout=_SECONDS_BETWEEN_PINGS)[0].decode(errors="replace")
                    break
                except subprocess.TimeoutExpired:
                    # A push shows no progress, and would wait for ever on a network that has gone quiet.
                    self._check_link()
        if client.returncode:
            self._check_link()
            errors = [line for line in said.splitlines() if "error" in line]
            raise EdgekitError(f"cannot copy {local.name} to {self.serial}: {errors[0] if errors else said.strip()}")

    def close(self) -> None:
        """Ends what another thread may be reading. The server keeps the connection itself."""
        self._is_closed = True
        for client in list(self._clients):
            client.kill()

    def _check_link(self) -> None:
        if b"".join(self.stream("echo here")).strip() != b"here":
            raise DisconnectedError(self.serial)

    @contextmanager
    def _client(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        if self._is_closed:
            raise DisconnectedError(self.serial)
        command = [str(self._adb), "-s", self.serial, *arguments]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as client:
            self._clients.add(client)
            try:
                # Another thread may have closed the connection while the client was starting.
                if self._is_closed:
                    raise DisconnectedError(self.serial)
                yield client
            finally:
                self._clients.remove(client)
                client.kill()
