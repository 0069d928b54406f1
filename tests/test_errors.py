import json
import os
import signal

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

from edgekit.cli.common import echo_json
from edgekit.core.errors import EdgekitError, enough_memory, explained, printable
from edgekit.core.progress import say

NAME, SHOWN = "a\x1b]0;title\x07\x9b\u202e", r"a\x1b]0;title\x07\x9b\u202e"
# More float32 values than any address space holds.
TOO_MANY = 1 << 56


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


@pytest.mark.parametrize("arguments", [("report", NAME), ("eval", "a", NAME, "--data", "b"), (f"--{NAME}",), (NAME,)])
def test_errors_and_usage_errors_pass_on_no_escapes(edgekit_command, arguments):
    said = edgekit_command(*arguments).stderr
    assert SHOWN in said and said.replace("\n", "").isprintable()


def test_nor_do_exceptions_progress_or_json(capsys):
    say(f"classes:\n{NAME}")
    echo_json([NAME, "猫"])
    out, err = capsys.readouterr()
    assert (str(EdgekitError(NAME)), err) == (SHOWN, f"classes:\n{SHOWN}\n")
    assert json.loads(out) == [NAME, "猫"] and "猫" in out and out.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "arguments",
    [("sdk", "-o", ""), ("report", ""), ("eval", "b", "--data", ""), ("run", "b", "a.jpg", ""), ("demo", "--output=")],
)
def test_an_empty_path_is_not_the_working_folder(edgekit_command, arguments):
    result = edgekit_command(*arguments)
    assert result.exit_code == 2 and "the path is empty" in result.stderr


def fill_in_onnx_runtime(has_arena):
    shape = helper.make_tensor_value_info("shape", TensorProto.INT64, [1])
    zeros = helper.make_tensor_value_info("zeros", TensorProto.FLOAT, None)
    graph = helper.make_graph([helper.make_node("ConstantOfShape", ["shape"], ["zeros"])], "fill", [shape], [zeros])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = has_arena
    onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"shape": np.array([TOO_MANY])})


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: bytearray(TOO_MANY),
        lambda: np.empty(TOO_MANY, np.float32),
        lambda: torch.empty(TOO_MANY),
        lambda: fill_in_onnx_runtime(has_arena=True),
        lambda: fill_in_onnx_runtime(has_arena=False),
    ],
)
def test_running_out_of_memory_is_one_line_with_advice(allocate, edgekit_command, monkeypatch):
    expected = r"^cannot export: out of memory( \(a further 288,230,376,152 MB were needed\))?; lower it, or free"
    with (
        pytest.raises(EdgekitError, match=expected),
        enough_memory(),
        enough_memory("lower it"),
        explained("cannot export"),
    ):
        allocate()
    monkeypatch.setattr("edgekit.cli.report.read_runs", lambda _: allocate())
    result = edgekit_command("report", "a")
    assert result.exit_code == 1 and result.stderr.startswith("Error: out of memory") and result.stderr.count("\n") == 1


def test_other_errors_are_not_taken_for_it():
    with pytest.raises(RuntimeError, match="negative"), enough_memory():
        torch.empty(-1)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_data_loader_is_explained():
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=lambda _: signal.raise_signal(signal.SIGKILL), multiprocessing_context="fork"
    )
    with pytest.raises(EdgekitError, match="a process that loads data was killed"), enough_memory():
        list(loader)
