"""One typed function for each command.

The package offers them as `edgekit.compress` and so on, but for `devices`, `export` and `report`.
"""

import os

# Otherwise ONNX Runtime reports its use to its vendor, from the moment of its import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
