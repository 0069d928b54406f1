"""ARM cores with i8mm, which edgekit uses for four filters at once, and with SME, which only XNNPACK uses."""

import pytest

from tests.runtime.conftest import Variant

WITH_I8MM, WITH_SME = "max,sve=off,sme=off", "max"
pytestmark = pytest.mark.unsanitised


@pytest.fixture
def variant(targets):
    return Variant("neon-sdot", targets("neon").on_core(WITH_I8MM), "int8")


def test_dense_layers_with_i8mm(check_cases):
    def make(net, channels, size, side):
        return net.conv(net.input(side, side + 1, channels), 9, size=size, shapes=None, kept=1)

    verdicts = check_cases([(c, size, side) for c in (64, 70) for size in (1, 3) for side in (3, 7, 12)], make)[
        "verdicts"
    ]
    assert sum(verdict.get("tiling", "").startswith(("direct-4", "window-4")) for verdict in verdicts) > 6


def test_a_layer_that_sme_would_win_is_left(variant, targets, tmp_path):
    net = variant.net()
    path = net.output(net.dense(net.vectors(196, 512), net.matrix(512, 512, 0.12, (1, 4)))).save(
        tmp_path / "net.tflite"
    )
    taken = []
    for cpu in (WITH_I8MM, WITH_SME):
        with targets("neon").on_core(cpu).start(path) as engine:
            taken.append(any("kernel" in verdict for verdict in engine.placement()["verdicts"]))
    assert taken == [True, False]
