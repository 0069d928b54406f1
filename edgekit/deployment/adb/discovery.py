"""Which transport to use, and which phones."""

from collections.abc import Sequence
from contextlib import closing, suppress

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import TRANSPORTS
from edgekit.deployment.adb.server import AdbServer
from edgekit.deployment.adb.shell import Shell
from edgekit.deployment.adb.transport import READY, Transport, network_address
from edgekit.deployment.android.tools import find_tool

HOST, ALL = "host", "all"


def choose_transport(name: str) -> Transport:
    if name not in TRANSPORTS:
        raise EdgekitError(f"unknown transport {name!r}; expected {', '.join(TRANSPORTS)}")
    if name != "direct" and (adb := find_tool("adb")):
        return AdbServer(adb)
    if name == "server":
        raise EdgekitError("adb is not on the PATH or in an Android SDK; install it, or use --transport direct")
    from edgekit.deployment.adb.direct import Direct  # noqa: PLC0415  (it loads libusb)

    return Direct()


def choose_devices(names: Sequence[str], transport: Transport) -> list[str]:
    """Spells out `all`, which is every phone. No name means the only phone."""
    if names and ALL not in names:
        return list(dict.fromkeys(names))
    serials = _distinct_phones(transport)
    if not serials:
        raise EdgekitError(
            "no phone is connected: plug one in with USB debugging on, or name --device HOST:PORT or --device host"
        )
    if not names and len(serials) > 1:
        raise EdgekitError(
            f"{len(serials)} phones are connected ({', '.join(serials)}): choose with --device SERIAL or --device all"
        )
    return list(dict.fromkeys(serial for name in names or [ALL] for serial in (serials if name == ALL else [name])))


def _distinct_phones(transport: Transport) -> list[str]:
    """A phone on both USB and Wi-Fi is listed twice, and counts once, by its cable."""
    listed = transport.listed()
    serial_of: dict[str, str] = {}
    for phone in sorted(listed, key=lambda phone: bool(network_address(phone.serial)) or "._adb" in phone.serial):
        identity = phone.serial
        if len(listed) > 1 and phone.state == READY:
            # Emulators share a serial number, and containers a boot.
            with suppress(EdgekitError), closing(transport.connect(phone.serial)) as connection:
                identity = Shell(connection).script("getprop ro.serialno; cat /proc/sys/kernel/random/boot_id")
        serial_of.setdefault(identity, phone.serial)
    return list(serial_of.values())
