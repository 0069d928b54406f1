"""Stock LiteRT."""

from collections.abc import Mapping

from edgekit.bundle.tolerance import WINOGRAD_TOLERANCE
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.engines.base import Engine


class Xnnpack(Engine):
    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        return programs.litert_command(self.file, threads, self.float_precision, None, steps)


class LitertGpu(Engine):
    on_gpu = True
    least_tolerance = WINOGRAD_TOLERANCE

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        return [*programs.litert_gpu, self.file, str(threads), self.float_precision]
