from dataclasses import dataclass
from pathlib import Path

from edgekit.api.compress import compress
from edgekit.api.deploy import deploy
from edgekit.bundle.folder import Bundle
from edgekit.core.errors import enough_memory
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import DEFAULT_DEMO_FOLDER, given_path
from edgekit.data.digits import write_digits
from edgekit.deployment.report.schema import Report


@dataclass(frozen=True)
class Demo:
    bundle: Bundle
    report: Report


@enough_memory()
def demo(output: str | Path = DEFAULT_DEMO_FOLDER) -> Demo:
    """Train, prune and measure a small CNN on scikit-learn's digits. Leaves `bundle/` and `report/` in `output`."""
    with scratch_folder() as digits:
        write_digits(digits)
        bundle = compress(
            "digits-cnn", data=digits, output=given_path(output, "output") / "bundle", dense_epochs=5, flip=False
        )
    return Demo(bundle, deploy(bundle.folder, device="host", output=bundle.folder.with_name("report")))
