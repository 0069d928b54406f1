"""What `edgekit doctor` writes."""

from typing import Literal

from edgekit.core.records import Record
from edgekit.deployment.report.schema import DeviceRecord, DeviceState

FORMAT = 1


class Check(Record):
    """What is `absent` is only not there, and nothing is wrong for that."""

    name: str
    status: Literal["ok", "absent", "failed"]
    detail: str = ""


class DeviceChecks(Record):
    name: str
    record: DeviceRecord | None = None
    state: DeviceState | None = None
    checks: list[Check]


class Diagnosis(Record):
    format: int = FORMAT
    system: str
    versions: dict[str, str]
    computer: list[Check]
    devices: list[DeviceChecks]

    @property
    def failures(self) -> list[Check]:
        checks = [*self.computer, *(check for device in self.devices for check in device.checks)]
        return [check for check in checks if check.status == "failed"]
