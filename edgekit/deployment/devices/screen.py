"""Keeps a phone's screen on while it measures, since Android slows the cores of a phone that sleeps."""

import re

from edgekit.deployment.adb.sync import HOME

# The first holds on the lock screen, but only on a cable. The second holds over Wi-Fi, but only when unlocked.
_SETTINGS = {"stay_on_while_plugged_in": "global", "screen_off_timeout": "system"}
_TIMEOUT_MS = 6 * 3600 * 1000
# svc wakes the screen with no key, which some makers do not let the shell send.
_WAKE = f"svc power stayon true; settings put system screen_off_timeout {_TIMEOUT_MS}; input keyevent KEYCODE_WAKEUP"
READ_STATE = "dumpsys power | grep -E '^ *(mWakefulness|mLastSleepTime)='"
_STATE = re.compile(r"\s*(mWakefulness|mLastSleepTime)=(\w+)")


def _restoring(name: str, table: str) -> str:
    # A phone that refuses `settings put` may still let svc through.
    svc = "0) svc power stayon false; settings put global stay_on_while_plugged_in 0;; " * (table == "global")
    unset = f"'') ;; null) settings delete {table} {name};;"
    return f"case ${name} in {unset} {svc}*) settings put {table} {name} ${name};; esac"


# A run that was killed has left the user's values in files.
RESTORE = "; ".join(
    f": ${{{name}:=$(cat {HOME}/{name})}}; {_restoring(name, table)}; rm -f {HOME}/{name}"
    for name, table in _SETTINGS.items()
)
_SAVE = "; ".join(
    f"{name}=$(cat {HOME}/{name} || settings get {table} {name}) && echo ${name} > {HOME}/{name}"
    for name, table in _SETTINGS.items()
)


def with_screen_on(command: str) -> str:
    """The phone's own shell restores the settings, so it does that even if the connection is lost."""
    return (
        f"trap : HUP PIPE; {{ {_SAVE}; {_WAKE}; }} >/dev/null 2>&1; {READ_STATE}; {command}; status=$?; "
        f"[ $status != 0 ] || {READ_STATE}; trap '' HUP PIPE; {{ {RESTORE}; }} >/dev/null 2>&1; exit $status"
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
