from collections.abc import Sequence
from contextlib import closing, suppress

from edgekit.core.errors import EdgekitError
from edgekit.core.records import Record
from edgekit.deployment.adb.discovery import choose_transport
from edgekit.deployment.adb.transport import READY, NotReadyError, Transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.phone import Phone
from edgekit.deployment.report.schema import DeviceRecord


class DeviceStatus(Record):
    """A device that is ready has the state `device`, as in adb. `problem` says what to do about any other."""

    name: str
    state: str
    problem: str | None = None
    model: str | None = None
    soc: str | None = None
    abi: str | None = None
    cores: int | None = None
    core_tiers: list[list[int]] = []
    emulated: bool = False


def devices(addresses: Sequence[str] = (), *, transport: str = "auto") -> list[DeviceStatus]:
    """Every connected phone, those at the given HOST:PORT addresses, and then the host."""
    link = choose_transport(transport)
    states = {phone.serial: phone.state for phone in link.listed()} | dict.fromkeys(addresses, READY)
    found = [_status(link, serial, state) for serial, state in states.items()]
    with suppress(EdgekitError):
        found.append(_ready(Host().record))
    return found


def _status(link: Transport, serial: str, state: str) -> DeviceStatus:
    try:
        if state != READY:
            raise NotReadyError(serial, state)
        with closing(link.connect(serial)) as connection:
            return _ready(Phone(connection, LibraryChoice()).record)
    except EdgekitError as error:
        return DeviceStatus(name=serial, state=getattr(error, "state", "offline"), problem=str(error))


def _ready(record: DeviceRecord) -> DeviceStatus:
    shared = record.model_dump(include=set(DeviceStatus.model_fields))
    return DeviceStatus(state=READY, soc=record.cpu, **shared)
