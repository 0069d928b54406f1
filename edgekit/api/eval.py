from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.core.errors import enough_memory
from edgekit.core.settings import given_arguments, given_path
from edgekit.core.user_code import UserFunction
from edgekit.data.named import data_folder
from edgekit.tasks.scores import Evaluation
from edgekit.tasks.table import task_of

__all__ = ["Evaluation", "eval"]


@enough_memory()
def eval(
    bundle: str | Path,
    *,
    data: str | Path,
    decode: UserFunction | None = None,
    score: UserFunction | None = None,
    ignore_label: int | None = None,
) -> Evaluation:
    """Score a bundle's dense and compressed TFLite files on the kind of data that it was trained on."""
    opened = open_checked_bundle(given_path(bundle, "bundle"))
    hints = given_arguments(decode=decode, score=score, ignore_label=ignore_label)
    return task_of(opened.manifest).with_hints(hints).evaluate(opened, data_folder(data))
