import os

import pytest

from edgekit.errors import printable


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a\x1b[2Jb\x07", r"a\x1b[2Jb\x07"),
        ("one\r\ntwo\t\x00\x7f", r"one\r\ntwo\t\x00\x7f"),
        ("\x9b31m\x85", r"\x9b31m\x85"),
        ("photo\u202egpj.exe\u2066\u2028", r"photo\u202egpj.exe\u2066\u2028"),
        (os.fsdecode(b"caf\xe9.jpg"), r"caf\xe9.jpg"),
        ("\ud83d", r"\ud83d"),
    ],
)
def test_controls_and_undecodable_bytes_are_shown_as_escapes(name, shown):
    assert printable(name) == printable(shown) == shown


def test_ordinary_text_of_any_language_is_left_alone():
    # With an ideographic space, macOS's narrow space, Persian's non-joiner and an emoji's joiner.
    text = "café 猫\u3000犬 9.41\u202fAM می\u200cرود 👩\u200d🔬 C:\\photos"
    assert printable(text) == text
