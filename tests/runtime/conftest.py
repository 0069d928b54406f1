from dataclasses import dataclass, field

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgekit.bundle.tolerance import relative_error
from edgekit.devices.host import Host
from tests.support.graphs import Net
from tests.support.targets import VARIANTS, Target

TOLERANCES = {"fp32": 1e-5, "fp16": 1e-2}
OPTIONS = {"neon-fp16": {"precision": "fp16"}, "neon-int8": {"isa": "armv8"}}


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

    int8 may differ by `steps`, which is one for a single layer.
    """

    def check(net, threads=1, sparse=True, labels=None, steps=1, junk=True, **options):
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
                    assert np.abs(ours.astype(int) - theirs).max() <= steps, f"output {label} differs from {name}"
                else:
                    assert relative_error(ours, theirs) < TOLERANCES[variant.precision], f"{label} differs from {name}"
        return placement

    return check
