"""From a device's name to the device."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edgekit.core.locks import exclusive
from edgekit.deployment.adb.discovery import HOST
from edgekit.deployment.adb.transport import Transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.devices.app import PhoneApp
from edgekit.deployment.devices.device import Device
from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.phone import Phone


@contextmanager
def open_device(
    name: str, link: Transport, libraries: LibraryChoice, app: bool = False, apk: str | Path | None = None
) -> Iterator[Device]:
    if name == HOST:
        yield Host()
        return
    with exclusive(name), closing(link.connect(name)) as connection:
        yield (
            PhoneApp(connection, libraries, Path(apk) if apk else None) if app or apk else Phone(connection, libraries)
        )
