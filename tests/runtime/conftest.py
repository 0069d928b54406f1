import pytest

from edgekit.bundle.tolerance import relative_error
from edgekit.devices.host import Host
from tests.support.targets import NAMES

TOLERANCE = 1e-5


@pytest.fixture(scope="session", params=NAMES)
def target(request, targets):
    return targets(request.param)


@pytest.fixture
def check(target, targets, tmp_path):
    """Runs a net on the delegate, and compares each output with the stock runtime's and the reference kernel's."""

    def check(net, threads=1, sparse=True, labels=None):
        path = net.save(tmp_path / "net.tflite", sparse)
        with target.start(path, threads, claim="all") as engine:
            # A first run on other inputs leaves junk in every buffer.
            engine.run(*(array * float("nan") for array in net.inputs))
            outputs, placement = net.split_outputs(engine.run(*net.inputs)), engine.placement()
        stock = Host().start_litert(net.save(tmp_path / "dense.tflite", sparse=False), 1, None)
        with stock, targets("reference").start(path) as reference:
            for name, other in {"stock LiteRT": stock, "the reference kernel": reference}.items():
                for number, expected in enumerate(net.split_outputs(other.run(*net.inputs))):
                    error = relative_error(outputs[number], expected)
                    assert error < TOLERANCE, f"output {labels[number] if labels else number} differs from {name}"
        return placement

    return check
