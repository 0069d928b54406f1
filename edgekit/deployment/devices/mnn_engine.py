"""Runs the runner's MNN engine on the wheel's library, which only loads inside a Python process.

`python -m edgekit.deployment.devices.mnn_engine MODEL THREADS PRECISION`
"""

import ctypes
import importlib.util
import os
import sys

from edgekit.runtime import RUNNER_LIBRARY, built


def main() -> int:
    wheel = importlib.util.find_spec("_mnncengine")
    if wheel is None or wheel.origin is None:
        sys.exit("the MNN package is not installed")
    words = [os.fsencode(word) for word in ["edgekit-runner", "mnn", wheel.origin, *sys.argv[1:]]]
    runner = ctypes.CDLL(str(built("host") / RUNNER_LIBRARY))
    return int(runner.edgekit_runner_main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))


if __name__ == "__main__":
    sys.exit(main())
