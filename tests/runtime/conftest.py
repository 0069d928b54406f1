import os
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import edgekit.runtime
from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host, litert_library
from tests.runtime import sanitised
from tests.support.graphs import Net
from tests.support.targets import IS_ARM, VARIANTS, Target

TOLERANCES = {"fp32": 1e-5, "fp16": 1e-2}
OPTIONS = {"neon-fp16": {"precision": "fp16"}, "neon-int8": {"isa": "armv8"}}


def pytest_addoption(parser):
    parser.addoption("--sanitise", choices=sanitised.CHECKS, help="run the C parts under this sanitiser")


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitised: is about the build that ships, so --sanitise leaves it out")
    sanitiser = config.getoption("sanitise", None)
    # Taking the preload away again keeps it from compilers and shells.
    if sanitiser and os.environ.pop("LD_PRELOAD", None) != str(sanitised.runtime_library(sanitiser)):
        # Python loads the delegate too, and a sanitiser must be in a process from its start.
        config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
        command = [sys.executable, "-m", "pytest", "--capture=sys", *config.invocation_params.args]
        os.execve(sys.executable, command, os.environ | sanitised.python_environment(sanitiser))


def pytest_collection_modifyitems(config, items):
    def is_emulated(item):
        return not IS_ARM and hasattr(item, "callspec") and item.callspec.params.get("variant", "").startswith("neon")

    if config.getoption("sanitise", None):
        items[:] = [item for item in items if not (item.get_closest_marker("unsanitised") or is_emulated(item))]


@pytest.fixture(scope="session")
def _sanitised_build(pytestconfig, tmp_path_factory):
    """Takes the place of the host's build, and gives the folder where its processes leave reports."""
    sanitiser, lib = pytestconfig.getoption("sanitise"), tmp_path_factory.mktemp("lib")
    for android in edgekit.runtime.LIB.glob("android-*"):
        (lib / android.name).symlink_to(android)
    (lib / "host").mkdir()
    sanitised.link_products(sanitiser, sanitised.compile_objects(sanitiser), lib / "host")
    reports = tmp_path_factory.mktemp("reports")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edgekit.runtime, "LIB", lib)
        for name, value in sanitised.runner_environment(reports).items():
            patch.setenv(name, value)
        yield reports


@pytest.fixture(autouse=True)
def _no_sanitiser_reports(request):
    """An engine's log and exit status are not always read, and leaks show only as it exits."""
    reports = request.getfixturevalue("_sanitised_build") if request.config.getoption("sanitise", None) else None
    yield
    for report in reports.iterdir() if reports else ():
        text = report.read_text()
        report.unlink()
        pytest.fail(text, pytrace=False)


@pytest.fixture(scope="session")
def targets(targets, request):
    if not request.config.getoption("sanitise", None):
        return targets
    request.getfixturevalue("_sanitised_build")
    return lambda name: Target(name, edgekit.runtime.built("host"), litert_library())


@dataclass(frozen=True)
class Variant:
    name: str
    target: Target
    precision: str
    options: dict = field(default_factory=dict)

    def net(self, seed=0):
        return Net(seed, int8=self.precision == "int8")


@pytest.fixture(scope="session", params=VARIANTS)
def variant(request, targets):
    name, precision = VARIANTS[request.param]
    return Variant(request.param, targets(name), precision, OPTIONS.get(request.param, {}))


def litert_reference_outputs(net, path):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for tensor, values in zip(net.graph.inputs, net.inputs, strict=True):
        interpreter.set_tensor(tensor, values)
    interpreter.invoke()
    return [interpreter.get_tensor(tensor).ravel() for tensor in net.graph.outputs]


@pytest.fixture
def check(variant, targets, tmp_path):
    """Runs a net on the delegate, and compares each output with the stock runtime's and the reference kernel's.

    int8 may differ by `steps`, which is one for a single layer. A later layer may magnify a step, so in a chain
    the `share` of the outputs may be further off.
    """

    def check(net, threads=1, sparse=True, labels=None, steps=1, share=0, junk=True, **options):
        path, dense = net.save(tmp_path / "net.tflite", sparse), net.save(tmp_path / "dense.tflite", sparse=False)
        with variant.target.start(path, threads, **{"claim": "all"} | variant.options | options) as engine:
            # A first run on other inputs leaves junk in every buffer.
            if junk:
                engine.run(*(~array if net.int8 else array * float("nan") for array in net.inputs))
            outputs, placement = net.split_outputs(engine.run(*net.inputs)), engine.placement()
        with targets("reference").start(path) as reference:
            others = {"the reference kernel": net.split_outputs(reference.run(*net.inputs))}
        if net.int8:
            others["LiteRT's reference"] = litert_reference_outputs(net, dense)
        else:
            with Host().start_litert(dense, 1, None) as stock:
                others["stock LiteRT"] = net.split_outputs(stock.run(*net.inputs))
        for name, expected in others.items():
            for label, ours, theirs in zip(labels or range(len(outputs)), outputs, expected, strict=True):
                if net.int8:
                    is_off = np.abs(ours.astype(int) - theirs) > steps
                    assert is_off.mean() <= share, f"output {label} differs from {name}"
                else:
                    assert relative_error(ours, theirs) < TOLERANCES[variant.precision], f"{label} differs from {name}"
        return placement

    return check


@pytest.fixture
def branches(variant):
    def branches(cases, make):
        net = variant.net()
        for case in cases:
            net.output(make(net, *case))
        return net

    return branches


@pytest.fixture
def check_cases(check, branches, variant):
    """Also checks that the delegate took everything, and that each of `kernels` ran."""

    def check_cases(cases, make, kernels=(), **options):
        cases = list(cases)
        placement = check(branches(cases, make), labels=cases, **options)
        assert {partition["source"] for partition in placement["plan"]} == {"edgekit"}
        used = {verdict["kernel"] for verdict in placement["verdicts"]}
        assert {f"{kernel}/{variant.name}" for kernel in kernels} <= used
        return placement

    return check_cases


@pytest.fixture
def is_taken():
    """Nothing is allocated, and there is no XNNPACK to expand the weights."""

    def is_taken(path):
        interpreter = Interpreter(
            str(path),
            experimental_delegates=[load_delegate(edgekit.delegate_path(), {"claim": "all"})],
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        return "DELEGATE" in {op["op_name"] for op in interpreter._get_ops_details()}

    return is_taken
