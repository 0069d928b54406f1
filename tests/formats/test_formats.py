"""Each numbered folder holds the text files of one run of the demo, in that format. Its models are left out."""

import json
import shutil
from pathlib import Path

import pytest

from edgekit import EdgekitError
from edgekit.api.report import report as read_report
from edgekit.bundle import manifest
from edgekit.bundle.folder import MANIFEST, RECIPE, open_bundle
from edgekit.deployment.report import schema

HERE = Path(__file__).parent
FORMATS = sorted(path.parent for path in HERE.glob(f"*/{MANIFEST}"))
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def assert_holds(record, saved):
    """Later releases may add keys, and may not drop or change one."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_holds(record[key], value)
    elif isinstance(saved, list):
        for found, value in zip(record, saved, strict=True):
            assert_holds(found, value)
    else:
        assert record == saved


def saved_fields(path):
    return json.loads(path.read_bytes())


def test_the_formats_that_are_written_today_have_a_folder():
    assert {manifest.FORMAT, schema.FORMAT} <= {int(folder.name) for folder in FORMATS}


@each_format
def test_a_manifest_opens_whole(folder):
    bundle = open_bundle(folder)
    assert not bundle.manifest.model_extra
    assert_holds(bundle.manifest.model_dump(mode="json"), saved_fields(folder / MANIFEST))
    assert bundle.file(RECIPE) == folder / RECIPE


@each_format
def test_a_report_opens_whole_and_compares(folder, edgekit_command):
    report = read_report(folder)
    assert not report.model_extra
    assert_holds(report.model_dump(mode="json"), saved_fields(folder / schema.REPORT_JSON))
    assert "conv2_3" in edgekit_command("report", folder).stdout
    assert edgekit_command("report", folder, folder, "--fail-slower-than", "1").exit_code == 0


@pytest.mark.parametrize(("name", "read"), [(MANIFEST, open_bundle), (schema.REPORT_JSON, read_report)])
def test_a_newer_format_is_refused_by_name(tmp_path, name, read):
    folder = shutil.copytree(FORMATS[0], tmp_path / "newer")
    (folder / name).write_text(json.dumps(saved_fields(folder / name) | {"format": 99}))
    with pytest.raises(EdgekitError, match=f"{name} has format 99"):
        read(folder)
