from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.core.errors import enough_memory
from edgekit.core.settings import given_path
from edgekit.data.named import data_folder
from edgekit.tasks.scores import Evaluation
from edgekit.tasks.table import task_of

__all__ = ["Evaluation", "eval"]


@enough_memory()
def eval(bundle: str | Path, *, data: str | Path) -> Evaluation:
    """Score a bundle's dense and compressed TFLite files on the kind of data that it was trained on."""
    opened = open_checked_bundle(given_path(bundle, "bundle"))
    return task_of(opened.manifest).evaluate(opened, data_folder(data))
