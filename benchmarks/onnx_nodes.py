"""Runs the `onnx` package's backend node tests on edgekit's importer, and with --onnx2torch on that library too."""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from tabulate import tabulate

from edgekit.core.errors import first_line
from edgekit.models.onnx.module import OnnxModule
from edgekit.models.onnx.reader import inlined

Importer = Callable[[onnx.ModelProto], torch.nn.Module]
PASSED, REFUSED, WRONG = "passed", "refused", "wrong"
# Not the ops of vision and text networks: losses, random numbers, signal processing, loops, containers and bit fields.
_OTHER_OPS = """NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss Bernoulli BlackmanWindow HammingWindow
HannWindow DFT STFT MelWeightMatrix Loop Scan SequenceMap SequenceInsert OptionalGetElement OptionalHasElement
BitCast BitShift Pack Unpack DequantizePacked Det ImageDecoder"""
# Both PyTorch and TFLite have these.
_TYPES = {
    "float16",
    "float32",
    "float64",
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def node_tests() -> list[TestCase]:
    """Those of single standard ops, on tensors of the usual types. The others spell the same ops out."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    return [case for case in cases if "expanded" not in case.name and _is_wanted(case)]


def _is_wanted(case: TestCase) -> bool:
    assert case.model
    graph = case.model.graph
    kinds = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)]
    return (
        all(not node.domain and node.op_type not in _OTHER_OPS.split() for node in graph.node)
        and "training" not in case.name
        and all(kind and onnx.helper.tensor_dtype_to_np_dtype(kind).name in _TYPES for kind in kinds)
    )


def with_edgekit(model: onnx.ModelProto) -> torch.nn.Module:
    return OnnxModule(inlined(model))


def outcome(case: TestCase, importer: Importer) -> tuple[str, str]:
    """And the reason, for one that did not pass."""
    assert case.model and case.data_sets
    for inputs, expected in case.data_sets:
        try:
            with torch.no_grad():
                found = importer(case.model)(*(torch.from_numpy(_array(of).copy()) for of in inputs))
        except Exception as error:
            return REFUSED, first_line(error)
        for ours, theirs in zip(
            found if isinstance(found, tuple | list) else [found], map(_array, expected), strict=False
        ):
            # The module computes float16 in float32, so it lacks the reference's own rounding.
            rtol, atol = (2e-3, 1e-3) if theirs.dtype == np.float16 else (case.rtol, max(case.atol, 1e-6))
            if ours.shape != theirs.shape:
                return WRONG, f"the shape is {tuple(ours.shape)} and not {theirs.shape}"
            if not np.allclose(ours.double().numpy(), theirs.astype(np.float64), rtol, atol, equal_nan=True):
                return WRONG, "the values differ"
    return PASSED, ""


def _array(value: Any) -> np.ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def _with_onnx2torch(model: onnx.ModelProto) -> torch.nn.Module:
    """It reads opsets up to 17, so a newer file is converted first where ONNX can do that."""
    import onnx2torch  # noqa: PLC0415

    try:
        return onnx2torch.convert(model).eval()
    except NotImplementedError:
        return onnx2torch.convert(onnx.version_converter.convert_version(model, 17)).eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--onnx2torch", action="store_true", help="needs that package")
    importers = {"edgekit": with_edgekit} | ({"onnx2torch": _with_onnx2torch} if parser.parse_args().onnx2torch else {})
    cases, rows = node_tests(), []
    for name, importer in importers.items():
        outcomes = {case.name: outcome(case, importer) for case in cases}
        counts = Counter(kind for kind, _ in outcomes.values())
        rows.append([name, len(cases), *(counts[kind] for kind in (PASSED, REFUSED, WRONG))])
        for test, (kind, reason) in outcomes.items():
            if kind != PASSED and name == "edgekit":
                print(f"{kind}: {test}: {reason}")
    print(tabulate(rows, [f"onnx {onnx.__version__}", "tests", PASSED, REFUSED, WRONG]))


if __name__ == "__main__":
    main()
