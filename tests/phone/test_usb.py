"""USB without the adb server, against a scripted bus."""

import sys
import types
from unittest import mock

import pytest
import usb1
from adb_shell.exceptions import UsbReadFailedError
from adb_shell.transport.base_transport import BaseTransport

from edgekit.deployment.adb import direct


@pytest.mark.parametrize(
    ("listing_error", "connect_error", "words"),
    [(None, usb1.USBErrorBusy, ["busy", "adb kill-server"]), (usb1.USBErrorAccess, None, ["udev rule"])],
)
def test_a_phone_that_cannot_be_opened(
    edgekit_command, small_bundle, tmp_path, monkeypatch, listing_error, connect_error, words
):
    class Link(BaseTransport):
        bulk_read = bulk_write = None

        @classmethod
        def find_all_adb_devices(cls):
            return [cls()]

        @property
        def serial_number(self):
            if listing_error:
                raise listing_error
            return "R58M"

        def connect(self, timeout):
            raise connect_error

        def close(self):
            pass

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "adb_shell.transport.usb_transport", types.SimpleNamespace(UsbTransport=Link))
    deployed = edgekit_command("deploy", small_bundle, "--transport", "direct", "-o", tmp_path / "out")
    listed = edgekit_command("devices", "--transport", "direct")
    assert (deployed.exit_code, listed.exit_code) == (1, 0)
    assert all(word in deployed.stderr and word in listed.stdout for word in words)
    assert not (tmp_path / "out").exists()


def test_stale_bytes_are_drained_and_a_full_last_packet_is_followed_by_an_empty_one():
    link = mock.Mock()
    link.bulk_read.side_effect = [b"half a message", UsbReadFailedError("timeout", None), b"the answer"]
    link.bulk_write.side_effect = lambda data, timeout: len(data)
    link._setting.iterEndpoints.return_value = [mock.Mock(getMaxPacketSize=lambda: 512)]
    usb = direct._Usb(link)
    usb.connect(1)
    for size in (24, 1024, 1000):
        usb.bulk_write(bytes(size), 1)
    assert [len(call.args[0]) for call in link.bulk_write.call_args_list] == [24, 1024, 0, 1000]
    assert usb.bulk_read(24, 1) == b"the answer"
