import json
import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.progress import say
from edgekit.core.scratch import whole_file
from edgekit.core.settings import DEFAULT_DIAGNOSIS, given_path
from edgekit.core.versions import package_versions
from edgekit.deployment.adb.discovery import ALL, HOST, choose_transport
from edgekit.deployment.adb.transport import Transport
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.deployment.devices.opening import open_device
from edgekit.deployment.doctor.computer import computer_checks
from edgekit.deployment.doctor.findings import Check, DeviceChecks, Diagnosis
from edgekit.deployment.doctor.kernels import kernel_checks

_PACKAGES = ("ai-edge-litert", "litert-lm-api", "litert-torch", "MNN", "adb-shell", "numpy", "onnx", "torch")
_LARGEST_BYTES = 1 << 24


@enough_memory()
def doctor(
    *,
    device: str | Sequence[str] = (),
    output: str | Path = DEFAULT_DIAGNOSIS,
    transport: str = "auto",
    app: bool = False,
    apk: str | Path | None = None,
    litert_lib: str | Path | None = None,
    runtime: str | Path | None = None,
) -> Diagnosis:
    """Check the computer, and every variant of the kernels on each device, and write the findings to `output`.

    `device` is as for `deploy`; by default, the host and every phone. What went wrong is in `failures`.
    """
    _check_replaceable(output := given_path(output, "output"))
    libraries = LibraryChoice(Path(litert_lib) if litert_lib else None, runtime=Path(runtime) if runtime else None)
    link, computer = choose_transport(transport), computer_checks()
    names = ([device] if isinstance(device, str) else list(device)) or [HOST, ALL]
    phones = []
    if ALL in names:
        try:
            phones = [phone.serial for phone in link.listed()]
            computer.append(
                Check(name="phones", status="ok" if phones else "absent", detail=f"{len(phones)} connected")
            )
        except EdgekitError as error:
            computer.append(Check(name="phones", status="failed", detail=str(error)))
    serials = dict.fromkeys(serial for name in names for serial in (phones if name == ALL else [name]))
    diagnosis = Diagnosis(
        system=f"{platform.platform()}, Python {platform.python_version()}",
        versions=package_versions(*_PACKAGES),
        computer=computer,
        devices=[_examine(name, link, libraries, app, apk) for name in serials],
    )
    with explained(f"cannot write {output}"), whole_file(output) as draft:
        # It is meant to be passed on, and a message may name the user's home folder.
        home = json.dumps(str(Path.home()), ensure_ascii=False)[1:-1]
        text = diagnosis.model_dump_json(indent=2) + "\n"
        draft.write_text(text.replace(home, "~") if Path.home().name else text, encoding="utf-8")
    return diagnosis


def _examine(name: str, link: Transport, libraries: LibraryChoice, app: bool, apk: str | Path | None) -> DeviceChecks:
    """Whatever fails, what was found until then is kept."""
    say(f"checking {name}")
    record, state, checks = None, None, []
    try:
        with open_device(name, link, libraries, app, apk) as opened:
            record, state = opened.record, opened.read_hardware().state
            programs = opened.install()
            checks.append(
                Check(name="MNN", status="absent" if programs.why_no_mnn else "ok", detail=programs.why_no_mnn or "")
            )
            for check in kernel_checks(opened, programs):
                checks.append(check)
    except (EdgekitError, OSError) as error:
        checks.append(Check(name="running on it", status="failed", detail=str(error)))
    return DeviceChecks(name=name, record=record, state=state, checks=checks)


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    with suppress(OSError, ValueError):
        if path.is_file() and (size := path.stat().st_size) <= _LARGEST_BYTES:
            if size:
                Diagnosis.model_validate_json(path.read_bytes())
            return
    raise EdgekitError(f"will not replace {path}, which 'edgekit doctor' did not write; choose another -o")
