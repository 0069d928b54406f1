"""LiteRT with edgekit's delegate."""

from collections.abc import Mapping

from edgekit.bundle.tolerance import GENERATED_TOLERANCE
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.engines.base import Engine, Sample


class Delegate(Engine):
    uses_delegate = True

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        return programs.litert_command(self.file, threads, self.float_precision, self.options(delegate_options), steps)

    def options(self, given: Mapping[str, str]) -> dict[str, str]:
        return {"precision": self.float_precision, **given}


class GeneratingDelegate(Delegate):
    """For a file that generates the model to run."""

    def fp32_tolerance(self, sample: Sample) -> float:
        return GENERATED_TOLERANCE

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        options = self.options(delegate_options)
        return programs.litert_command(self.file, threads, self.float_precision, options, level="auto")


class GpuDelegate(Engine):
    uses_delegate = True
    on_gpu = True

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        own = {"backend": "gpu", "precision": self.precision, "kernels": "auto" if self.is_ours else "dense"}
        options = {**own, "cache": programs.program_cache, **delegate_options}
        return programs.litert_command(self.file, threads, "fp32", options)
