"""From a device's name to the device."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edgekit.adb.discovery import HOST
from edgekit.adb.transport import Transport
from edgekit.android.libraries import LibraryChoice
from edgekit.devices.app import PhoneApp
from edgekit.devices.device import Device
from edgekit.devices.host import Host
from edgekit.devices.phone import Phone
from edgekit.locks import exclusive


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
