from pathlib import Path
from typing import overload

from edgekit.core.errors import EdgekitError, enough_memory
from edgekit.deployment.report.comparison import Comparison, compare, read_report
from edgekit.deployment.report.schema import Report


@overload
def report(before: str | Path) -> Report: ...


@overload
def report(before: str | Path, after: str | Path, *, fail_slower_than: float | None = None) -> Comparison: ...


@enough_memory()
def report(
    before: str | Path, after: str | Path | None = None, *, fail_slower_than: float | None = None
) -> Report | Comparison:
    """Read one run, or compare two. `too_slow` lists where edgekit's median rose by more than the given percent."""
    if after is None:
        return read_report(Path(before))
    if fail_slower_than is not None and not fail_slower_than >= 0:
        raise EdgekitError(f"the limit must be a percentage of zero or more, not {fail_slower_than}")
    return compare(read_report(Path(before)), read_report(Path(after)), fail_slower_than)
