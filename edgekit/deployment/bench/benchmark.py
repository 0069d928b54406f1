"""Has a device run engines against each other, in turns, on a bundle's sample."""

import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.expectations import Expectations
from edgekit.bundle.folder import Bundle, float_tflite
from edgekit.bundle.samples import inputs_of
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.bench.plan import INPUT, PLAN, PlannedEngine, plan_text
from edgekit.deployment.bench.profile import Profile
from edgekit.deployment.bench.records import Results, read_records
from edgekit.deployment.devices.device import Device
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.report.schema import RoundRecord

_ROUNDS_BETWEEN_LINES = 5


class Candidate(NamedTuple):
    """It must give `expected`, which `output` names. `selection` is as in runtime/bench/runner/serve.h."""

    output: str
    expected: NDArray[np.float32]
    tolerance: float
    command: Sequence[str]
    selection: str | None = None


class Benchmark:
    """Installs edgekit's programs on the device. `steps` is how many a decoder takes on the sample."""

    def __init__(self, bundle: Bundle, device: Device, profile: Profile, steps: int = 0) -> None:
        record = device.record
        if record.model is not None and not record.model.startswith(profile.model):
            raise EdgekitError(f"the profile is for {profile.model}, and {record.name} is a {record.model}")
        self.is_emulated = record.emulated
        # An emulator has nothing to cool.
        self.profile = profile.model_copy(update={"most_repeats": 0}) if record.emulated else profile
        self.folder = re.sub(r"[^\w-]", "_", bundle.folder.resolve().name, flags=re.ASCII)[:64]
        self.programs, self.hardware = device.install(), device.read_hardware()
        self.cores = self.hardware.choose_cores(profile.cores, profile.threads)
        self.programs = replace(self.programs, on_little_cores=self.hardware.are_little(self.cores))
        self.sample, self.steps = bundle.sample(), steps
        # Of every run so far.
        self.rounds: list[RoundRecord] = []
        self.cores_used: set[int] = set()
        self.screen_slept = False
        # The share of the sample's outputs that each engine is held to.
        self.checked_shares: dict[str, float] = {}
        self._bundle, self._device = bundle, device
        self._expectations: dict[str, Expectations] = {}

    def candidate(self, spec: Engine, **delegate_options: str) -> Candidate:
        command = spec.command(self.programs, self.profile.threads, delegate_options, self.steps)
        if spec.file not in self.sample:
            raise EdgekitError(f"the sample in {self._bundle.folder} has no outputs for {spec.file}")
        expected, tolerance = self.sample[spec.file], spec.tolerance(self.sample)
        if tensors := self._bundle.manifest.tensors:
            expectations = self._expectations_of(spec.file)
            if self._bundle.manifest.original or tensors.is_quantised:
                tolerance = expectations.tolerance(tolerance, tensors.is_quantised)
            expected = expectations.checkable(expected, tolerance)
        self.checked_shares[spec.name] = float(np.isfinite(expected).mean()) if expected.size and tolerance < 1 else 0
        return Candidate(spec.name if tensors else spec.file, expected, tolerance, command)

    def _expectations_of(self, file: str) -> Expectations:
        name = float_tflite(file)
        key = self._bundle.manifest.files.get(name, name)
        if key not in self._expectations:
            self._expectations[key] = Expectations(self._bundle.file(name), inputs_of(self.sample))
        return self._expectations[key]

    def run(
        self,
        candidates: Mapping[str, Candidate],
        files: Mapping[str, Path],
        required: Collection[str],
        with_layers: bool = True,
        with_stages: bool = False,
        **changes: float,
    ) -> Results:
        """`files` are those that the commands name. `changes` are to the profile."""
        profile = self.profile.model_copy(update=changes)
        with scratch_folder() as scratch:
            Path(scratch, INPUT).write_bytes(b"".join(array.tobytes() for array in inputs_of(self.sample)))
            planned = {}
            for name, (output, expected, tolerance, command, selection) in candidates.items():
                planned[name] = PlannedEngine(tolerance, f"{output}.expected", command, selection)
                expected.tofile(Path(scratch, planned[name].expected_file))
            spare_cores = self.hardware.spare_cores(profile.cores)
            plan = plan_text(profile, self.cores, planned, spare_cores, with_layers, with_stages or self.steps > 0)
            Path(scratch, PLAN).write_text(plan, encoding="utf-8", errors="surrogateescape", newline="\n")
            inputs = {**files, **{path.name: path for path in sorted(scratch.iterdir())}}
            with closing(self._device.run_plan(self.folder, inputs)) as lines:
                results = read_records(lines, required, _progress(self._device.record.name, profile.rounds))
        self.rounds += results.rounds
        self.cores_used.update(results.cores)
        self.screen_slept |= results.screen.has_slept
        return results

    def cool_down(self) -> None:
        """A run that starts on a throttled CPU would take that for its normal speed."""
        if self.profile.most_repeats and self.rounds[-1].throttled:
            say(f"{self._device.record.name}: throttled; cooling down")
            time.sleep(self.profile.cool_down_s)


def _progress(device: str, rounds: int) -> Callable[[RoundRecord], None]:
    done = 0

    def on_round(record: RoundRecord) -> None:
        nonlocal done
        done += record.counts
        if not record.counts:
            say(f"{device}: throttled by {record.slowdown:.0%}; cooling down to repeat the round")
        elif done == 1 or done % _ROUNDS_BETWEEN_LINES == 0:
            say(f"{device}: round {done}/{rounds}")

    return on_round
