from collections.abc import Sequence
from contextlib import closing

from edgekit.core.locks import exclusive
from edgekit.deployment.adb.discovery import HOST, choose_devices, choose_transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.devices.phone import Phone


def clean(*, device: str | Sequence[str] = (), transport: str = "auto") -> list[str]:
    """Remove edgekit's folder and its app from phones, and return their serials. This is `deploy --clean`."""
    link = choose_transport(transport)
    serials = [name for name in choose_devices([device] if isinstance(device, str) else device, link) if name != HOST]
    for serial in serials:
        with exclusive(serial), closing(link.connect(serial)) as connection:
            Phone(connection, LibraryChoice()).clean()
    return serials
