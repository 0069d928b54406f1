"""Where models run. A device starts engines, each in a process of its own."""

from collections.abc import Callable

from edgekit.devices.device import Device
from edgekit.devices.host import Host
from edgekit.errors import EdgekitError

DEVICES: dict[str, Callable[[], Device]] = {"host": Host}


def open_device(name: str) -> Device:
    if name not in DEVICES:
        raise EdgekitError(f"unknown device {name!r}; this edgekit can deploy to: {', '.join(DEVICES)}")
    return DEVICES[name]()
