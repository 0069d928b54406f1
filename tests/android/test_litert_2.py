"""The accelerator, in the real CompiledModel of each version of LiteRT."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel

import edgekit
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.tolerance import relative_error
from edgekit.runtime import APP_WIDE, DELEGATE, built
from edgekit.runtime.build import SOURCES
from edgekit.runtime.toolchains import zig
from tests.support import litert_2
from tests.support.graphs import residual_net

# The last before today's ABI, the first with it, the first with an environment's handle, and the newest.
TOO_OLD, FIRST, WITH_HANDLE, NEWEST = "==2.1.6", "==2.2.0", "==2.3.0", ""
HOST = built("host")


@pytest.fixture(scope="session")
def litert(made_once):
    def get(version):
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            f"ai-edge-litert{version}",
        ]
        return made_once(f"litert{version}", lambda folder: subprocess.run([*pip, "--target", folder], check=True))

    return get


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    net = residual_net()
    return net.save(tmp_path_factory.mktemp("model") / "net.tflite"), net.inputs[0]


@pytest.fixture(scope="module")
def c_user(tmp_path_factory):
    program, source = tmp_path_factory.mktemp("c") / "user", Path(litert_2.__file__).with_name("compiled_user.c")
    zig("cc", "-std=gnu23", "-O1", "-iquote", SOURCES, source, "-o", program)
    return program


def from_python(folder, model, tmp_path):
    np.save(tmp_path / "in.npy", model[1])
    command = [sys.executable, "-P", litert_2.__file__, model[0], tmp_path / "in.npy", tmp_path / "out.npy"]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("version", [FIRST, WITH_HANDLE, NEWEST])
def test_python_gets_edgekits_kernels_and_stock_answers(litert, version, model, tmp_path):
    result = from_python(litert(version), model, tmp_path)
    assert result.returncode == 0, result.stderr
    outputs, stock = np.load(tmp_path / "out.npy"), LiteModel(model[0])(model[1]).ravel()
    # Other kernels round otherwise.
    assert 0 < relative_error(outputs, stock) < 1e-5


@pytest.mark.parametrize(
    ("version", "way", "is_used"),
    [
        (FIRST, "handle", False),
        (FIRST, "folder", True),
        (WITH_HANDLE, "handle", True),
        (NEWEST, "handle", True),
        (TOO_OLD, "folder", False),
    ],
)
def test_c_learns_whether_it_was_used(litert, c_user, model, version, way, is_used):
    library = litert(version) / "ai_edge_litert/libLiteRt.so"
    ours = HOST / (DELEGATE if way == "handle" else APP_WIDE)
    said = subprocess.check_output([c_user, library, ours, model[0], way, HOST], text=True, stderr=subprocess.DEVNULL)
    assert said == "used\n" if is_used else "LiteRT has not used it" in said


def test_each_model_keeps_its_own_options_and_others_stay_stock(model):
    path, values = model
    models = [edgekit.compiled_model(path, claim="all", isa=isa) for isa in ("reference", "auto")]
    reference, vectorised, stock = (litert_2.run(of, values) for of in [*models, CompiledModel.from_file(str(path))])
    assert (stock == LiteModel(path)(values).ravel()).all()
    assert 0 < relative_error(reference, vectorised) < 1e-5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tuning": "none"}, "tuning=none: No such file"),
        ({"precision": "fp8"}, "expected fp32"),
        ({"threads": 0}, "from 1"),
    ],
)
def test_a_bad_option_is_named(model, options, words):
    with pytest.raises(edgekit.EdgekitError, match=words):
        edgekit.compiled_model(model[0], **options)


@pytest.mark.parametrize("header", [(408, 2, 0), (100, 1, 0)])
def test_an_unknown_abi_is_refused_before_anything_in_it_is_called(header):
    library = ctypes.CDLL(str(HOST / DELEGATE))
    library.edgekit_accelerator_create.restype = ctypes.POINTER(ctypes.c_void_p)
    library.edgekit_accelerator_problem.restype = ctypes.c_char_p
    accelerator = library.edgekit_accelerator_create(None, None, ctypes.c_size_t(0), None)
    make_delegate = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)(accelerator[5])
    assert make_delegate((ctypes.c_uint16 * 204)(*header), None, None, None, None) != 0
    assert f"has ABI {header[1]}.0".encode() in library.edgekit_accelerator_problem(accelerator)
    library.edgekit_accelerator_destroy(accelerator)
