import csv
import io
import json

import pytest


def changed(run, path, slower=1.0, **device):
    report = json.loads((run / "report.json").read_bytes())
    report["engines"][0]["median_ms"] *= slower
    report["device"] |= device
    path.write_text(json.dumps(report))
    return path


@pytest.mark.parametrize(("slower", "limit", "status"), [(1.04, "5", 0), (1.06, "5%", 1), (0.5, "0", 0)])
def test_a_slowdown_past_the_limit_fails(edgekit_command, run, tmp_path, slower, limit, status):
    result = edgekit_command("report", run, changed(run, tmp_path / "b.json", slower), "--fail-slower-than", limit)
    assert result.exit_code == status
    assert f"{100 * (slower - 1):+.1f}%" in result.stdout
    assert ("6.0% slower on host" in result.stderr) == bool(status)


def test_emulated_times_can_neither_pass_nor_fail(edgekit_command, run, tmp_path):
    result = edgekit_command("report", run, changed(run, tmp_path / "b.json", emulated=True), "--fail-slower-than", 5)
    assert (result.exit_code, "emulated" in result.stderr) == (1, True)


def test_runs_on_different_devices_say_so(edgekit_command, run, tmp_path):
    assert "The device differs" in edgekit_command("report", run, changed(run, tmp_path / "b.json", model="P")).stdout


@pytest.mark.parametrize("runs", [1, 2])
def test_csv_keeps_names_as_text(edgekit_command, run, runs):
    rows = list(csv.DictReader(io.StringIO(edgekit_command("report", *[run] * runs, "--csv").stdout)))
    total = json.loads((run / "report.json").read_bytes())["engines"][0]["median_ms"]
    assert [row["layer"] for row in rows[:2]] == ["(total)", '\'=1+1,<img src="x">']
    assert float(rows[0]["median_ms" if runs == 1 else "after_ms"]) == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize(("text", "message"), [("", "cannot read"), ("{}", "device"), ('{"format": 2}', "upgrade")])
def test_a_file_that_is_no_report_is_explained(edgekit_command, tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    result = edgekit_command("report", tmp_path)
    assert (result.exit_code, message in result.stderr) == (1, True)
