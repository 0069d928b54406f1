"""The scheduler, with engines that are shell scripts."""

import os
import subprocess

import pytest

from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.plan import PlannedEngine, plan_text
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.bench.records import read_records
from edgekit.runtime import RUNNER, built
from edgekit.runtime.toolchains import zig

# $1 is its name, and $2 runs before each answer to `time`, with the number of that request in $n.
ENGINE = """n=0
while read -r request argument; do
  case $request in
    time) n=$((n + 1)); eval "$2"; printf %s "$1" >> turns
          printf '[1000'; for i in $(seq 2 "$argument"); do printf ,10; done; echo ']' ;;
    profile) echo '[[], []]' ;;
    *) echo null ;;
  esac
done"""
# While the file `hot` exists, time seems to pass ten times as fast, as it does for a throttled core.
HOT_CLOCK = """#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
  static double last, shown;
  syscall(SYS_clock_gettime, clock, time);
  const double now = time->tv_sec + time->tv_nsec * 1e-9;
  shown += (now - last) * (access("hot", F_OK) ? 1 : 10), last = now;
  *time = (struct timespec){(long)shown, (long)((shown - (long)shown) * 1e9)};
  return 0;
}"""

# As on a Snapdragon: while the file `parked` exists, the core is not read back, and is refused if it is the only one.
PARKED_CORE = """#define _GNU_SOURCE
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
int sched_getaffinity(pid_t process, size_t size, cpu_set_t *cores) {
  syscall(SYS_sched_getaffinity, process, size, cores);
  if (!access("parked", F_OK)) CPU_CLR(CORE, cores);
  return 0;
}
int sched_setaffinity(pid_t process, size_t size, const cpu_set_t *cores) {
  if (!access("parked", F_OK) && CPU_COUNT(cores) == 1 && CPU_ISSET(CORE, cores)) return -1;
  return syscall(SYS_sched_setaffinity, process, size, cores);
}"""


def preloading(folder, source, *flags):
    (folder / "preload.c").write_text(source)
    zig("cc", "-shared", "-O1", *flags, folder / "preload.c", "-o", folder / "preload.so")
    return os.environ | {"LD_PRELOAD": str(folder / "preload.so")}


def scheduler_command(folder, actions, cores=(), spare=(), **settings):
    (folder / "engine.sh").write_text(ENGINE)
    engines = {name: PlannedEngine(0, "x", ["/bin/sh", "engine.sh", name, action]) for name, action in actions.items()}
    (folder / "plan.tsv").write_text(plan_text(load_profile("quick", **settings), cores, engines, spare))
    return [built("host") / RUNNER, "conduct", folder, folder]


def conduct(folder, actions, cores=(), spare=(), environment=None, **settings):
    command = scheduler_command(folder, actions, cores, spare, **settings)
    output = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=False).stdout
    return read_records(output.splitlines(), required={"a"})


def test_engines_take_turns_on_the_chosen_core_and_cold_runs_are_dropped(tmp_path):
    core = max(os.sched_getaffinity(0))
    results = conduct(tmp_path, {"a": "grep Cpus_allowed_list /proc/$$/status > cores", "b": ":", "c": ":"}, [core])
    assert (tmp_path / "turns").read_text() == "abc" + "abc" + "bca" + "cab" + "abc" + "bca"
    assert results.engines["b"].totals == [[10, 10, 10]] * 5
    assert results.cores == [core] == [int((tmp_path / "cores").read_text().split()[1])]


@pytest.mark.parametrize(
    ("action", "failure"),
    [
        ("kill -SEGV $$", "it crashed (Segmentation fault)"),
        ("{ echo out of memory >&2; exit 1; }", "out of memory"),
        ("exec sleep 60", "did not answer in time"),
    ],
)
def test_one_engines_end_does_not_stop_the_others(tmp_path, action, failure):
    results = conduct(tmp_path, {"a": ":", "b": f"[ $n != 3 ] || {action}"}, engine_timeout_s=3)
    assert failure in results.engines["b"].failure
    assert len(results.engines["a"].totals) == 5


def test_spare_cores_serve_when_the_wanted_one_is_refused(tmp_path):
    core = min(os.sched_getaffinity(0))
    assert conduct(tmp_path, {"a": ":"}, cores=[1023], spare=[core]).cores == [core]


@pytest.mark.parametrize(
    "line",
    [
        "warm_up_runs\t1e10",
        "most_runs\tnan",
        "fewest_runs\t-1",
        "rounds\t5x",
        "core\t1024",
        "core\t",
        "rounds\t1\0",
        "engine\tb\t0\tx" + "\tword" * 33,
        "\n".join(["engine\tb\t0\tx\tword"] * 40),
        "select\t" + "x" * (1 << 20),
    ],
    ids=range(10),
)
def test_a_plan_beyond_its_limits_is_refused(tmp_path, line):
    plan = plan_text(load_profile("quick"), [], {"a": PlannedEngine(0, "x", ["/bin/true"])})
    (tmp_path / "plan.tsv").write_text(f"{plan}{line}\n")
    command = [built("host") / RUNNER, "conduct", tmp_path, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, "cannot read its plan" in result.stdout) == (1, True)


def test_a_required_engines_end_is_an_error(tmp_path):
    with pytest.raises(EdgekitError, match="the a engine failed: its process exited with status 3"):
        conduct(tmp_path, {"a": "exit 3"})


@pytest.mark.parametrize(
    ("action", "throttled", "counts"),
    [("touch hot; (sleep 1; rm hot) >/dev/null & :", "-T----", "+-++++"), ("touch hot", "-TTTTTT", "+--++++")],
    ids=["cools-down", "stays-hot"],
)
@pytest.mark.unsanitised
def test_a_throttled_round_is_repeated_up_to_a_limit(tmp_path, action, throttled, counts):
    environment = preloading(tmp_path, HOT_CLOCK)
    settings = {"most_repeats": 2, "throttle_percent": 400, "cool_down_s": 15}
    results = conduct(tmp_path, {"a": f"[ $n != 3 ] || {{ {action}; }}"}, environment=environment, **settings)
    assert "".join("-T"[entry.throttled] for entry in results.rounds) == throttled
    assert "".join("-+"[entry.counts] for entry in results.rounds) == counts
    assert len(results.engines["a"].totals) == 5


@pytest.mark.unsanitised
def test_a_core_that_is_parked_at_the_start_joins_in_later(tmp_path):
    cores = sorted(os.sched_getaffinity(0))[-2:]
    (tmp_path / "parked").touch()
    environment = preloading(tmp_path, PARKED_CORE, f"-DCORE={cores[-1]}")
    assert conduct(tmp_path, {"a": "rm -f parked"}, cores, environment=environment).cores == cores


@pytest.mark.unsanitised
def test_a_round_that_loses_its_reference_core_is_throttled(tmp_path):
    cores = sorted(os.sched_getaffinity(0))[-2:]
    environment = preloading(tmp_path, PARKED_CORE, f"-DCORE={cores[-1]}")
    action = "rm -f parked; [ $n != 3 ] || touch parked"
    results = conduct(tmp_path, {"a": action}, cores, environment=environment, throttle_percent=10_000)
    lost = [False, True, False, False, False]
    assert [entry.throttled for entry in results.rounds] == [not entry.measured for entry in results.rounds] == lost


def test_it_stops_when_its_terminal_closes_though_no_signal_comes(tmp_path):
    reader, terminal = os.openpty()
    with subprocess.Popen(scheduler_command(tmp_path, {"a": ":"}, rounds=10_000), stdout=terminal) as scheduler:
        try:
            os.read(reader, 1)
            os.close(reader)
            assert scheduler.wait(30) == 1
        finally:
            scheduler.kill()
            os.close(terminal)
