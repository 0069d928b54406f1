"""Real processes and real signals. `devices` is replaced by a command that sends one at the moment under test."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import edgekit
from edgekit.core.scratch import scratch_folder

PROGRAM = """
import os, signal, subprocess, sys, time
import click
import edgekit.__main__, edgekit.cli
from edgekit.core.interrupts import uninterrupted
from edgekit.core.locks import exclusive
from edgekit.core.quiet import quiet
from edgekit.core.scratch import scratch_folder

@edgekit.cli.main.command()
def devices():
{}

edgekit.{}.main()
"""


@pytest.fixture
def run(tmp_path):
    (system := tmp_path / "system").mkdir()

    def run(body, *prefix, entry="__main__"):
        program = PROGRAM.format(textwrap.indent(textwrap.dedent(body), "    "), entry)
        result = python(program, "devices", prefix=prefix, TMPDIR=system, PYTHONPATH=os.pathsep.join(paths))
        assert not os.listdir(system)
        return result

    paths = [str(tmp_path), str(Path(edgekit.__file__).parents[1])]
    return run


def python(program, *arguments, prefix=(), **variables):
    # The tests may themselves run in the background, where signals are ignored.
    command = ["env", "--default-signal", *prefix, sys.executable, "-c", program, *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 100}
    return subprocess.run(command, env=os.environ | variables, check=False, **options)


def line(cause=""):
    return f"Error: Interrupted{cause}. Nothing was lost; run the command again.\n"


@pytest.mark.parametrize("entry", ["__main__", "cli"])
@pytest.mark.parametrize(
    ("name", "status", "cause"), [("SIGINT", 1, ""), ("SIGTERM", 143, " by SIGTERM"), ("SIGHUP", 129, " by SIGHUP")]
)
def test_a_signal_ends_children_and_removes_temporary_folders(run, tmp_path, entry, name, status, cause):
    child = f"echo $$ > '{tmp_path}/child'; sleep 0.3; kill -{name[3:]} $PPID; exec sleep 200"
    result = run(f"with scratch_folder(), quiet(): subprocess.run(['sh', '-c', {child!r}])", entry=entry)
    assert (result.returncode, result.stderr) == (status, line(cause))
    state = subprocess.run(
        ["cat", f"/proc/{int((tmp_path / 'child').read_text())}/stat"], capture_output=True, check=False
    )
    assert state.returncode or b") Z " in state.stdout


def test_nohup_holds(run):
    result = run("signal.raise_signal(signal.SIGHUP); time.sleep(0.2); print('done')", "nohup")
    assert (result.returncode, result.stdout) == (0, "done\n")


def test_a_swallowed_signal_comes_again_but_not_during_the_clean_up(run):
    result = run("""
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException:
            pass
        try:
            time.sleep(200)
        finally:
            signal.raise_signal(signal.SIGTERM)
            time.sleep(0.2)
            print("cleaned")
    """)
    assert (result.stdout, result.stderr) == ("cleaned\n", line(" by SIGTERM"))


@pytest.mark.parametrize(
    ("body", "printed"),
    [
        ("with quiet(): import library", ""),
        ("with exclusive('a'), exclusive('a'), scratch_folder(): import slow_library", "finished\n"),
        ("with scratch_folder(): import library; time.sleep(200)", "finished\n"),
        ("with uninterrupted(): signal.raise_signal(signal.SIGINT); print('finished')\ntime.sleep(200)", "finished\n"),
    ],
)
def test_ctrl_c_is_never_raised_inside_an_import_or_a_protected_step(run, tmp_path, body, printed):
    library = (
        "import os, signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept: os._exit(9)\nos.write(1, b'finished\\n')"
    )
    (tmp_path / "library.py").write_text(library)
    (tmp_path / "slow_library.py").write_text("import library, time\ntry: time.sleep(200)\nexcept: print('raised')")
    result = run(body)
    assert (result.returncode, result.stdout, result.stderr) == (1, printed, line())


@pytest.mark.parametrize("module", ["edgekit.core.interrupts", "click", "pydantic"])
def test_ctrl_c_during_start_up(module):
    hook = f"lambda event, of: event == 'import' and of[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    program = f"import runpy, signal, sys; sys.addaudithook({hook}); runpy.run_module('edgekit', run_name='__main__')"
    result = python(program, "report", "missing")
    assert result.returncode == 1 and result.stderr.startswith("Error: Interrupted.") and result.stderr.count("\n") == 1


def test_a_python_program_keeps_its_own_handlers(edgekit_command):
    def handlers():
        return [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)]

    before = handlers()
    edgekit_command("report", "missing")
    with scratch_folder():
        assert handlers() == before
