"""Lends the compress side a device."""

from pathlib import Path

from edgekit.api.deploy import deploy
from edgekit.core.errors import EdgekitError
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.adb.discovery import choose_devices, choose_transport
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.engines.table import INT8_BASELINE, MAIN_BASELINE, OURS_IN_INT8
from edgekit.training.trials import Stopwatch, Timing


def stopwatch_on(device: str | None, profile: str | Path) -> Stopwatch:
    """Without a name, the only phone. It is looked for now, and not after training."""
    load_profile(profile)
    names = choose_devices([device] if device else [], choose_transport("auto"))
    if len(names) > 1:
        raise EdgekitError(f"name one device out of {', '.join(names)}")

    def time(bundle: Path) -> Timing:
        with scratch_folder() as scratch:
            report = deploy(bundle, device=names, output=scratch, profile=profile)
        if report.device.emulated:
            raise EdgekitError(f"{report.device.name} is emulated, so its times say nothing; name a real device")
        engines = {engine.name: engine for engine in report.engines}
        ours = engines.get(OURS_IN_INT8.name, report.engines[0])
        stock = [engines[of.name] for of in (MAIN_BASELINE, INT8_BASELINE) if of.name in engines]
        dense = min(stock, key=lambda engine: engine.median_ms)
        gain = next(gain for gain in report.speedups if (gain.engine, gain.baseline) == (ours.name, dense.name))
        return Timing(report.device.name, ours.median_ms, dense.median_ms, gain.ratio, gain.ci95)

    return Stopwatch(names[0], Path(profile).name, time)
