"""Ends a process as a kill would, just before one of its steps on the file system."""

import itertools
import os
import sys
import warnings

KILLED = 99


def is_killed_at(step, action):
    """Runs `action` in a child. False if that finishes first."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        steps, status = itertools.count(), 1

        def kill(event, _):
            if (event == "open" or event.startswith(("os.", "ctypes."))) and next(steps) == step:
                os._exit(KILLED)

        try:
            sys.addaudithook(kill)
            action()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, KILLED)
    return status == KILLED
