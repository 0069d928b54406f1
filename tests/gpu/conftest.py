import pytest

from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host
from tests.support.gpus import build_shim, require_pocl


@pytest.fixture
def pocl(monkeypatch):
    require_pocl(monkeypatch)


@pytest.fixture(scope="session")
def shim_library(tmp_path_factory):
    return build_shim(tmp_path_factory.mktemp("shim"))


@pytest.fixture
def shim(pocl, shim_library, tmp_path, monkeypatch):
    """The delegate's option for it. Its log is shim.log."""
    monkeypatch.setenv("SHIM_LOG", str(tmp_path / "shim.log"))
    return {"opencl": str(shim_library)}


@pytest.fixture
def check(pocl, tmp_path):
    """Runs a net with backend=gpu, compares each output with the stock runtime's, and returns the placement."""

    def check(net, tolerance=1e-5, sparse=True, **options):
        path = net.save(tmp_path / "net.tflite", sparse)
        with Host().start_litert(path, 1, {"backend": "gpu"} | options) as engine:
            # A first run on other inputs leaves junk in every buffer.
            engine.run(*(array * float("nan") for array in net.inputs))
            outputs, placement = net.split_outputs(engine.run(*net.inputs)), engine.placement()
        with Host().start_litert(path, 1, None) as stock:
            expected = net.split_outputs(stock.run(*net.inputs))
        for number, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
            assert relative_error(ours, theirs) < tolerance, f"output {number}"
        return placement

    return check
