"""Builds the edgekit on PYTHONPATH as its own build.py does, but keeps the symbols: symbol_build.py FOLDER MACHINE"""

import sys
from pathlib import Path

from edgekit.runtime import build, toolchains

if __name__ == "__main__":
    zig = toolchains.zig
    toolchains.zig = lambda *arguments: zig(*(argument for argument in arguments if argument != "-s"))
    build.build(Path(sys.argv[1]), sys.argv[2])
