"""Keeps a phone's screen on while it measures, since Android slows the cores of a phone that sleeps."""

import re

from edgekit.deployment.adb.sync import HOME

_TIMEOUT_MS = 6 * 3600 * 1000
# Each setting's table, and what changes it. The first holds on the lock screen, but only on a cable. svc also wakes the
# screen with no key, which some makers do not let the shell send. The second holds over Wi-Fi, but only when unlocked.
_SETTINGS = {
    "stay_on_while_plugged_in": ("global", "svc power stayon true"),
    "screen_off_timeout": ("system", f"settings put system screen_off_timeout {_TIMEOUT_MS}"),
}
READ_STATE = "dumpsys power | grep -E '^ *(mWakefulness|mLastSleepTime)='"
_STATE = re.compile(r"\s*(mWakefulness|mLastSleepTime)=(\w+)")


def _restoring(name: str, table: str) -> str:
    # A phone that refuses `settings put` may still let svc through.
    svc = "0) svc power stayon false; settings put global stay_on_while_plugged_in 0;; " * (table == "global")
    unset = f"'') ;; null) settings delete {table} {name};;"
    return f"case ${name} in {unset} {svc}*) settings put {table} {name} ${name};; esac"


def _changing(name: str, table: str, change: str) -> str:
    """Only a value that could be read and saved is changed. A run that was killed has saved the user's already."""
    read = f"{name}=$(cat {HOME}/{name}); : ${{{name}:=$(settings get {table} {name})}}"
    return f"{read}; case ${name} in null|[0-9]*) echo ${name} > {HOME}/{name} && {change};; *) {name}=;; esac"


_WAKE = "; ".join([*(_changing(name, *how) for name, how in _SETTINGS.items()), "input keyevent KEYCODE_WAKEUP"])
_RESTORE = "; ".join(
    f": ${{{name}:=$(cat {HOME}/{name})}}; {_restoring(name, table)}; rm -f {HOME}/{name}"
    for name, (table, _) in _SETTINGS.items()
)
RESTORE = f"{{ {_RESTORE}; }} >/dev/null 2>&1"


def is_state(line: str) -> bool:
    return bool(_STATE.match(line))


def with_screen_on(command: str) -> str:
    """The phone's own shell restores the settings, so it does that even if the connection is lost."""
    return (
        f"trap : HUP PIPE; {{ {_WAKE}; }} >/dev/null 2>&1; {READ_STATE}; {command}; status=$?; "
        f"[ $status != 0 ] || {READ_STATE}; trap '' HUP PIPE; {RESTORE}; exit $status"
    )


class ScreenWatch:
    """Follows the lines that READ_STATE prints before and after a run."""

    def __init__(self) -> None:
        self._seen: dict[str, list[str]] = {"mWakefulness": [], "mLastSleepTime": []}

    def read(self, line: str) -> None:
        if found := _STATE.match(line):
            self._seen[found[1]].append(found[2])

    @property
    def has_slept(self) -> bool:
        return self._seen["mWakefulness"][-1:] not in ([], ["Awake"]) or len(set(self._seen["mLastSleepTime"])) > 1
