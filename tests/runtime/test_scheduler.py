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


def conduct(folder, actions, cores=(), spare=(), environment=None, **settings):
    (folder / "engine.sh").write_text(ENGINE)
    engines = {name: PlannedEngine(0, "x", ["/bin/sh", "engine.sh", name, action]) for name, action in actions.items()}
    (folder / "plan.tsv").write_text(plan_text(load_profile("quick", **settings), cores, engines, spare))
    command = [built("host") / RUNNER, "conduct", folder, folder]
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
        "\n".join(["engine\tb\t0\tx\tword"] * 32),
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
    (tmp_path / "clock.c").write_text(HOT_CLOCK)
    zig("cc", "-shared", "-O1", tmp_path / "clock.c", "-o", tmp_path / "clock.so")
    environment = os.environ | {"LD_PRELOAD": str(tmp_path / "clock.so")}
    settings = {"most_repeats": 2, "throttle_percent": 400, "cool_down_s": 15}
    results = conduct(tmp_path, {"a": f"[ $n != 3 ] || {{ {action}; }}"}, environment=environment, **settings)
    assert "".join("-T"[entry.throttled] for entry in results.rounds) == throttled
    assert "".join("-+"[entry.counts] for entry in results.rounds) == counts
    assert len(results.engines["a"].totals) == 5
