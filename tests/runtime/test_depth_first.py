"""Blocks whose wide tensors outgrow the caches, so that they run band by band."""

import numpy as np
import pytest

from edgekit.deployment.devices.host import Host
from tests.support.activations import ACTIVATIONS, squeeze_and_excite
from tests.support.graphs import Net
from tests.support.targets import FLOAT_VARIANTS, INT8_VARIANTS


def block(net, x, size=3, stride=1, dilation=1, activation="hard-swish", excites=False, wide=42):
    y = ACTIVATIONS[activation](net, net.pointwise(x, wide, kept=0.5))
    y = ACTIVATIONS[activation](net, net.depthwise(y, size, (stride, stride), dilation=dilation))
    y = net.pointwise(squeeze_and_excite(net, y) if excites else y, net.shape(x)[3], kept=0.3)
    return net.add(x, y) if stride == 1 else y


@pytest.mark.parametrize("variant", FLOAT_VARIANTS[1:], indirect=True)
@pytest.mark.parametrize("threads", [1, 2])
def test_a_ring_gives_the_same_as_whole_tensors(check_cases, threads):
    def after_stem(net, x):
        y = net.depthwise(net.conv(x, 40, (2, 2), activation="relu6", shapes=None, kept=1))
        return net.pointwise(y, 6, kept=0.3)

    def padded(net, x):
        return net.depthwise(net.pad(net.pointwise(x, 42, kept=0.5), 5, 9, 1, 0), 4, (3, 1), "valid")

    def with_wide_operands(net, x):
        other = net.pointwise(x, 42, kept=0.5)
        y = net.binary("MUL", net.depthwise(net.add(net.pointwise(x, 42, kept=0.5), other)), other)
        return net.pointwise(y, 6, kept=0.3)

    cases = [
        ((64, 56), block),
        ((61, 59), lambda net, x: block(net, x, 5, activation="PReLU")),
        ((400, 9), lambda net, x: block(net, x, 3, 2, activation="SiLU")),
        ((75, 57), lambda net, x: block(net, x, 5, 2)),
        ((130, 28), lambda net, x: block(net, x, dilation=2, excites=True)),
        ((127, 113), after_stem),
        ((90, 40), padded),
        ((64, 56), with_wide_operands),
    ]
    check_cases(cases, lambda net, size, make: make(net, net.input(*size, 4, 1 + (make is block))), threads=threads)


@pytest.mark.parametrize("variant", INT8_VARIANTS[1:], indirect=True)
@pytest.mark.parametrize("threads", [1, 2])
def test_a_ring_of_int8_gives_the_same_as_whole_tensors(variant, tmp_path, threads):
    """A wide tensor that is also an output has to be whole. Both ways round alike, so no step may differ."""
    results = []
    for are_outputs in (False, True):
        net = Net(int8=True)
        for size, *options in [
            ((64, 56),),
            ((61, 59), 5),
            ((400, 9), 3, 2, 1, "SiLU"),
            ((130, 28), 3, 1, 2, "SiLU", True),
        ]:
            net.output(block(net, net.input(*size, 4), *options, wide=170))
        ends = len(net.graph.outputs)
        if are_outputs:
            net.output(*(op.inputs[0] for op in net.graph.operators if net.shape(op.inputs[0])[3] == 170))
        with variant.target.start(net.save(tmp_path / "net.tflite"), threads, claim="all", **variant.options) as engine:
            results.append(np.concatenate(net.split_outputs(engine.run(*net.inputs))[:ends]))
    np.testing.assert_array_equal(*results)
    assert len(np.unique(results[0])) > 100


@pytest.mark.unsanitised
@pytest.mark.parametrize("int8", [False, True])
def test_the_wide_tensors_never_exist(tmp_path, int8):
    net, wide = Net(int8=int8), 384 if int8 else 96
    net.output(block(net, net.input(512, 256, 2), wide=wide))
    with Host().start_litert(net.save(tmp_path / "net.tflite"), 1, {"claim": "all"}) as engine:
        engine.run(*net.inputs)
        assert engine.costs()["peak_memory_bytes"] < 512 * 256 * wide * net.inputs[0].itemsize / 2
        roots = {verdict["host"] for verdict in engine.placement()["verdicts"]}
        assert len(roots) == 3
        assert roots <= {event["index"] for event in engine.profile(1)[0] if event["ms"] > 0}
