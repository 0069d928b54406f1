import pytest

from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.devices.hardware import parse_hardware

# One prime, three big and four little cores.
CORES = "".join(
    f"/sys/devices/system/cpu/cpu{core}/cpufreq/cpuinfo_max_freq:{khz}\n"
    for core, khz in enumerate([1785600] * 4 + [2419200] * 3 + [2841600])
)


@pytest.mark.parametrize("name", ["quick", "standard", "sustained", "galaxy-s10"])
def test_shipped_profiles_load(name):
    assert load_profile(name, threads=3).threads == 3


def test_a_users_file_from_windows_needs_only_what_differs(tmp_path):
    (tmp_path / "mine.toml").write_text('# café\ncores = "little"\n', encoding="utf-8-sig", newline="\r\n")
    assert load_profile(tmp_path / "mine.toml") == load_profile("standard", cores="little")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round = 9", "unknown key 'round'; did you mean 'rounds'"),
        ("[phone]\nrounds = 9", "unknown key 'phone'"),
        ("rounds = 2", "rounds is 2"),
        ("threads = true", "threads is True"),
        ('cores = "fast"', 'expected "big"'),
        ("cores = big", "line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(EdgekitError, match=message):
        load_profile(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("wanted", "threads", "cores"),
    [("big", 1, [7]), ("big", 2, [4, 5, 6, 7]), ("big", 9, [*range(8)]), ("little", 1, [0, 1, 2, 3]), ("all", 1, [])],
)
def test_cores_are_taken_by_tier(wanted, threads, cores):
    assert parse_hardware(CORES).choose_cores(wanted, threads) == cores


def test_a_core_that_the_device_lacks_is_refused():
    with pytest.raises(EdgekitError, match="core 8"):
        parse_hardware(CORES).choose_cores([7, 8], 1)


def test_a_device_that_tells_nothing_is_not_pinned():
    found = parse_hardware("sh: dumpsys: not found")
    assert (found.choose_cores("big", 1), found.has_fp16, found.state.cpu_celsius) == ([], False, None)


def test_the_cpus_temperature_ignores_limits_and_other_parts():
    zones = [("cpu-0-0", 51200), ("cpu-hw-trip-0", 105000), ("cpuss-1", 48000), ("modem", 70000)]
    text = "".join(f"/zone{n}/type:{kind}\n/zone{n}/temp:{temp}\n" for n, (kind, temp) in enumerate(zones))
    assert parse_hardware(text).state.cpu_celsius == 51.2
