"""A model's inputs from a .npz file, for models that take no photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from edgekit.core.errors import EdgekitError, explained
from edgekit.data.folders import CUT_SEED, HELD_OUT_SHARE

LARGEST_ARRAYS_GB = 8
FEWEST_EXAMPLES = 3


def is_array_file(data: Path) -> bool:
    return data.suffix.lower() == ".npz" and not data.is_dir()


@dataclass(frozen=True)
class Arrays:
    """One for each input, with the examples along its first axis."""

    inputs: list[NDArray[Any]]

    def __len__(self) -> int:
        return len(self.inputs[0])

    def split(self) -> tuple[list[int], list[int]]:
        """The rows that train, and those that are held out."""
        rows = np.random.default_rng(CUT_SEED).permutation(len(self)).tolist()
        count = max(1, round(len(self) * HELD_OUT_SHARE))
        return sorted(rows[count:]), sorted(rows[:count])


def read_arrays(path: Path, names: Sequence[str], count: int | None) -> Arrays:
    """Those that have the inputs' `names`, or else all of them, in the file's order. There must be `count`."""
    with explained(f"cannot read {path}"):
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_ARRAYS_GB << 30:
                raise ValueError(f"its arrays have more than {LARGEST_ARRAYS_GB} GB")
        with np.load(path) as stored:
            keys = names if names and set(names) <= set(stored.files) else stored.files
            if not keys or count not in (None, len(keys)) or (keys != names and set(keys) & set(names)):
                wanted = f"the arrays {', '.join(names)}" if names else "one array for each input"
                raise ValueError(f"the model takes {wanted}, and it has {', '.join(stored.files) or 'none'}")
            arrays = {key: stored[key] for key in keys}
    for key, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise EdgekitError(f"in {path}, {key} holds something other than finite numbers")
    lengths = {key: len(array) if array.ndim else 0 for key, array in arrays.items()}
    if len(set(lengths.values())) > 1 or min(lengths.values()) < FEWEST_EXAMPLES:
        found = ", ".join(f"{key} has {length}" for key, length in lengths.items())
        raise EdgekitError(f"each array in {path} needs a row for every example, and at least three: {found}")
    return Arrays(list(arrays.values()))
