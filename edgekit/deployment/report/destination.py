"""Which files a new report may replace."""

import json
import re
from pathlib import Path

from edgekit.bundle.folder import LARGEST_RECORD_MB
from edgekit.core.errors import EdgekitError, explained
from edgekit.deployment.report.schema import REPORT_HTML, REPORT_JSON

# Every release has begun its page like this.
_PAGE = re.compile(rb'<!doctype html>\s*<html lang="en">\s*<head>.{0,4096}?: edgekit report</title>', re.DOTALL)
_PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" class="edgekit-report" '
_KEYS = {"format", "device", "bundle", "engines", "speedups"}


def check_report_folder(folder: Path) -> None:
    for name in (REPORT_JSON, REPORT_HTML):
        check_report_file(folder / name)


def check_report_file(path: Path) -> None:
    """Refuses a path that holds anything but one of edgekit's reports, pages or pictures. An empty file may go."""
    with explained(f"cannot write {path}"):
        if not (path.is_symlink() or path.exists()):
            return
        if not (path.is_file() and path.stat().st_size <= LARGEST_RECORD_MB << 20 and _is_ours(path.read_bytes())):
            raise EdgekitError(f"will not replace {path}, which is not a report of edgekit's; choose another -o")


def _is_ours(content: bytes) -> bool:
    if not content or _PAGE.match(content) or content.startswith(_PICTURE):
        return True
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(fields, dict) and fields.keys() >= _KEYS
