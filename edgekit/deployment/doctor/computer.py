"""What the computer has of the things that edgekit's commands need."""

import importlib.util
from collections.abc import Callable

from edgekit.core.errors import FULL_INSTALL, EdgekitError
from edgekit.deployment.android.apk import find_app_tools
from edgekit.deployment.android.tools import find_tool
from edgekit.deployment.devices.host import litert_library
from edgekit.deployment.doctor.findings import Check
from edgekit.runtime import TARGET_OF_ABI, built


def computer_checks() -> list[Check]:
    can_compress = all(importlib.util.find_spec(name) for name in ("torch", "litert_torch"))
    return [
        *(_needed(f"edgekit's binaries for {abi}", built, target) for abi, target in TARGET_OF_ABI.items()),
        _optional("edgekit's binaries for this computer", lambda: (built("host"), litert_library())),
        _present("compress and export", can_compress, f"they need {FULL_INSTALL}"),
        _present(
            "adb", find_tool("adb"), "phones are reached directly, which rules out wireless debugging with pairing"
        ),
        _present("javac", find_tool("javac"), "'edgekit sdk' needs a JDK"),
        _optional("the tools to build the app", find_app_tools),
    ]


def _present(name: str, found: object, otherwise: str) -> Check:
    return Check(name=name, status="ok") if found else Check(name=name, status="absent", detail=otherwise)


def _needed(name: str, find: Callable[..., object], *arguments: str) -> Check:
    try:
        find(*arguments)
    except EdgekitError as error:
        return Check(name=name, status="failed", detail=str(error))
    return Check(name=name, status="ok")


def _optional(name: str, find: Callable[[], object]) -> Check:
    check = _needed(name, find)
    return _present(name, check.status == "ok", check.detail)
