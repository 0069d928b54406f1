import pytest

from tests.support.bundles import write_bundle
from tests.support.graphs import residual_net
from tests.support.phone.lab import Lab


@pytest.fixture(scope="session")
def _lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.close()


@pytest.fixture
def lab(_lab):
    yield _lab
    _lab.reset()


@pytest.fixture(params=["server", "direct"])
def transport(request):
    return ["--transport", request.param]


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("small") / "it's $(touch pwned); é", residual_net())
