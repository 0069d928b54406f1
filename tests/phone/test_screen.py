"""The stand-in phone refuses injected keys, as some makers' do."""

import json

import pytest

from tests.support.phone.lab import finish, wait_until

STAY_ON, TIMEOUT = "stay_on_while_plugged_in", "screen_off_timeout"


@pytest.fixture
def phone(lab):
    phone = lab.phone()
    (phone.data / "settings").mkdir()
    (phone.data / "settings" / STAY_ON).write_text("0\n")
    return phone


def settings_of(phone):
    return {path.name: path.read_text().strip() for path in (phone.data / "settings").iterdir()}


@pytest.fixture
def measuring(lab, phone, small_bundle, tmp_path):
    def start(rounds, *options):
        usual = ["--device", phone.serial, "-o", tmp_path, "--profile", "quick", "--json", *lab.host_build]
        process = lab.start_edgekit("deploy", small_bundle, *usual, "--rounds", rounds, *options)
        assert any("round 1/" in line for line in process.stderr)
        assert settings_of(phone) == {STAY_ON: "7", TIMEOUT: "21600000"}
        return process

    return start


def test_a_screen_that_slept_all_the_same_is_reported(lab, phone, measuring, tmp_path):
    process = measuring(10)
    lab.shell(phone, "/usr/bin/pkill -STOP -f 'so [l]itert'")
    (phone.data / "power").write_text("  mWakefulness=Awake\n  mLastSleepTime=900 (2 ms ago)\n")
    lab.shell(phone, "/usr/bin/pkill -CONT -f 'so [l]itert'")
    assert json.loads(finish(process).stdout)["conditions"]["screen_slept"]
    assert "screen went off" in (tmp_path / "report.html").read_text()
    assert settings_of(phone) == {STAY_ON: "0"}


def test_the_phone_restores_its_settings_when_the_computer_is_gone(phone, measuring, transport):
    measuring(1000, *transport).terminate()
    wait_until(lambda: not list(phone.data.glob(f"local/tmp/edgekit/{TIMEOUT}")))
    assert settings_of(phone) == {STAY_ON: "0"}


def test_cleaning_restores_them_after_the_phones_shell_was_killed(lab, phone, measuring):
    process = measuring(1000)
    lab.shell(phone, "/usr/bin/pkill -KILL -f '[s]vc power|so [c]onduct'")
    finish(process)
    assert lab.edgekit("deploy", "--clean", "--device", phone.serial).returncode == 0
    assert settings_of(phone) == {STAY_ON: "0"}


def test_a_setting_that_cannot_be_read_is_left_alone(lab, small_bundle, tmp_path):
    (system := tmp_path / "system/bin").mkdir(parents=True)
    (system / "settings").write_text('#!/bin/sh\necho "$1" >>/data/asked; exit 255')
    (system / "settings").chmod(0o755)
    phone = lab.phone(system=system.parent)
    lab.deploy(small_bundle, tmp_path, "--device", phone.serial)
    assert set((phone.data / "asked").read_text().split()) == {"get"}
