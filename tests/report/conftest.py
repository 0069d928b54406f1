import pytest

import edgekit
from tests.support.bundles import write_bundle
from tests.support.graphs import residual_net


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A real report, whose stem has a name that is both a formula and markup."""
    folder, net = tmp_path_factory.mktemp("run"), residual_net(side=64)
    next(tensor for tensor in net.graph.tensors if tensor.name == b"stem").name = b'=1+1,<img src="x">'
    edgekit.deploy(write_bundle(folder / "<b>bundle", net), device="host", profile="quick", output=folder / "report")
    return folder / "report"
