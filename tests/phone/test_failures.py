"""Each failure gets one message with its cause and cure, leaves no report, and does not harm the next run."""

import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgekit.api.deploy import _results
from edgekit.deployment.adb.server import ServerConnection
from edgekit.deployment.adb.transport import DisconnectedError
from tests.support.phone.lab import finish, wait_until


@pytest.fixture
def start(lab, small_bundle, tmp_path):
    # On a busy computer, another profile would take the load for throttling, and wait for minutes to cool down.
    usual = ["-o", tmp_path / "out", "--profile", "quick", *lab.host_build]
    return lambda *options: lab.start_edgekit("deploy", small_bundle, *usual, *options)


@pytest.fixture
def fails(tmp_path):
    def fails(process, *words):
        result = finish(process)
        assert (result.returncode, result.stdout) == (1, "")
        assert "Traceback" not in result.stderr
        assert all(word in result.stderr.splitlines()[-1] for word in words), result.stderr
        assert not list(tmp_path.glob("out/report*"))

    return fails


@pytest.fixture
def works(lab, small_bundle, tmp_path):
    return lambda *options: lab.deploy(small_bundle, tmp_path / "next", *options)


def running(process):
    said = ""
    for line in process.stderr:
        if "round 1/" in line:
            return process
        said += line
    pytest.fail(f"it ended before its first round:\n{said}")


def is_idle(lab, phone):
    return lab.shell(phone, "/usr/bin/pgrep -f '[l]ibedgekit_runner' || echo idle").stdout == "idle\n"


def test_no_phone(lab, start, fails, works, transport):
    fails(start(*transport), "no phone is connected", "plug one in")
    fails(start("--device", "R58M", *transport), "unknown device 'R58M'", "connected: none")
    fails(start("--device", "127.0.0.1:1", *transport), "cannot reach", "check the address")
    works("--device", lab.phone().serial, *transport)


def test_two_phones(lab, start, fails, works):
    serials = [lab.phone().serial for _ in range(2)]
    for serial in serials:
        lab.run("adb", "connect", serial)
    fails(start(), "2 phones", *serials, "--device")
    works("--device", serials[1])


def test_phones_that_will_not_talk(lab, start, fails, works):
    cases = [
        ("unauthorised", "server", "not authorised", "accept"),
        ("unauthorised", "direct", "not authorised", "accept"),
        ("silent", "server", "offline", "plug it in again"),
        ("silent", "direct", "offline", "plug it in again"),
        ("tls", "direct", "only TLS", "adb pair"),
    ]
    peers = [lab.peer(kind) for kind, *_ in cases]
    runs = [start("--device", serial, "--transport", case[1]) for (serial, _), case in zip(peers, cases, strict=True)]
    for run, (_, _, *words) in zip(runs, cases, strict=True):
        fails(run, *words)
    phone = lab.phone()
    for (serial, peer), (_, transport, *_) in zip(peers, cases, strict=True):
        peer.kill()
        peer.wait()
        lab.peer("cable", phone.port, "inf", port=serial.partition(":")[2])
        works("--device", serial, "--transport", transport)


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"ro.product.cpu.abilist": "armeabi-v7a,armeabi"}, ["armeabi-v7a", "64-bit"]),
        ({"ro.build.version.sdk": "25"}, ["API level 25", "Android 8"]),
    ],
)
def test_an_unsupported_phone(lab, start, fails, transport, properties, words):
    phone = lab.phone(properties=properties)
    fails(start("--device", phone.serial, *transport), *words)
    assert not any((phone.data / "local/tmp").iterdir())


def test_a_profile_for_another_phone(lab, start, fails):
    fails(start("--device", lab.phone().serial, "--profile", "galaxy-s10"), "SM-G973", "Test Phone")


def test_a_full_disk(lab, start, fails, works, transport):
    phone = lab.phone(storage_bytes=10 << 20)
    lab.shell(phone, "head -c 9M /dev/zero > /data/local/tmp/video")
    fails(start("--device", phone.serial, *transport), "too full", "Free some")
    lab.shell(phone, "rm /data/local/tmp/video")
    works("--device", phone.serial, *transport)


@pytest.mark.parametrize("moment", ["push", "run"])
def test_a_pulled_cable(lab, start, fails, works, transport, moment):
    phone = lab.phone()
    serial, cable = lab.peer("cable", phone.port, 1e5 if moment == "push" else "inf")
    process = start("--device", serial, "--rounds", 1000, *transport)
    if moment == "run":
        running(process)
        cable.kill()
    fails(process, "lost the connection", "cable")
    wait_until(lambda: is_idle(lab, phone))
    cable.kill()
    cable.wait()
    lab.peer("cable", phone.port, "inf", port=serial.partition(":")[2])
    works("--device", serial, *transport)


def test_a_network_that_goes_quiet(lab, start, fails):
    runs = []
    for transport in ("server", "direct"):
        serial, cable = lab.peer("cable", lab.phone().port, "inf")
        runs.append(running(start("--device", serial, "--rounds", 1000, "--transport", transport)))
        cable.send_signal(signal.SIGSTOP)
    for run in runs:
        fails(run, "lost the connection", "network")


@pytest.mark.parametrize(
    ("victim", "words"),
    [
        ("^/data.*so conduct", ["the runner crashed", "try again"]),
        ("[l]ibedgekit_delegate", ["edgekit engine", "crashed"]),
    ],
)
def test_a_crash(lab, start, fails, works, transport, victim, words):
    phone = lab.phone()
    process = running(start("--device", phone.serial, "--rounds", 1000, *transport))
    assert lab.shell(phone, f"/usr/bin/pkill -SEGV -f '{victim}'").returncode == 0
    fails(process, *words)
    wait_until(lambda: is_idle(lab, phone))
    works("--device", phone.serial, *transport)


@pytest.mark.parametrize(("count", "number"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGTERM)])
def test_ctrl_c_or_sigterm(lab, start, fails, works, transport, count, number):
    phones = [lab.phone() for _ in range(count)]
    process = running(start(*(f"--device={phone.serial}" for phone in phones), "--rounds", 1000, *transport))
    process.send_signal(number)
    if number == signal.SIGINT:
        fails(process, "Interrupted", "again")
    else:
        assert "Interrupted by SIGTERM" in process.communicate()[1] and process.returncode == 143
    wait_until(lambda: all(is_idle(lab, phone) for phone in phones))
    works("--device", phones[0].serial, *transport)


def test_ctrl_c_that_lands_on_a_phones_thread_still_stops_the_wait():
    def measure():
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        return has_stopped.wait(20)

    has_stopped, earlier = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(measure)
        with pytest.raises(KeyboardInterrupt):
            _results({future})
        has_stopped.set()
    signal.signal(signal.SIGINT, earlier)
    assert future.result()


def test_closing_while_a_command_starts_ends_that_command_too(monkeypatch):
    connection, popen = ServerConnection(Path("adb"), "serial"), subprocess.Popen

    def start_during_close(_, **options):
        connection.close()
        return popen(["yes"], **options)

    monkeypatch.setattr(subprocess, "Popen", start_during_close)
    with pytest.raises(DisconnectedError):
        next(connection.stream("a long run"))
