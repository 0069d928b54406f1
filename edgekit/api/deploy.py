import tempfile
from pathlib import Path

from edgekit.bench.measure import measure
from edgekit.bundle.folder import open_bundle
from edgekit.devices import open_device
from edgekit.errors import EdgekitError, explained
from edgekit.options import DEFAULT_REPORT_FOLDER, DEFAULT_ROUNDS, FEWEST_ROUNDS, MOST_THREADS
from edgekit.report.schema import Report, Settings

REPORT = "report.json"


def deploy(
    bundle: str | Path,
    *,
    device: str = "host",
    output: str | Path = DEFAULT_REPORT_FOLDER,
    threads: int = 1,
    rounds: int = DEFAULT_ROUNDS,
    isa: str = "auto",
) -> Report:
    """Measure a bundle against its dense baselines, and write `report.json` in the folder `output`."""
    if rounds < FEWEST_ROUNDS or not 1 <= threads <= MOST_THREADS:
        raise EdgekitError(f"deploy needs at least {FEWEST_ROUNDS} rounds, and from 1 to {MOST_THREADS} threads")
    opened, target, folder = open_bundle(Path(bundle)), open_device(device), Path(output)
    with explained(f"cannot write in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".edgekit-", dir=folder)
    with scratch:
        report = measure(opened, target, Settings(threads=threads, rounds=rounds, isa=isa))
        with explained(f"cannot write {folder / REPORT}"):
            partial = Path(scratch.name, REPORT)
            partial.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
            partial.replace(folder / REPORT)
    return report
