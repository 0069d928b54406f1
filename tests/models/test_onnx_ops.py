import random

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from benchmarks.onnx_nodes import PASSED, REFUSED, WRONG, node_tests, outcome, with_edgekit
from tests.support.onnx_graphs import assert_same, by_module, by_onnx_runtime, graph_of, node, noise, whole

CASES = 80


def test_onnxs_own_node_tests_pass_or_are_refused():
    outcomes = {case.name: outcome(case, with_edgekit)[0] for case in node_tests()}
    assert {name for name, kind in outcomes.items() if kind == WRONG} <= {
        # It counts a window's overhang as padding, which ONNX Runtime does not.
        "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        # Its input rounds to -1 in float32.
        "test_log1p_near_negative_one_float64",
    }
    everyday = ("conv", "maxpool", "averagepool", "resize", "lstm", "gru", "attention", "layer_norm", "slice", "reduce")
    assert not [name for name, kind in outcomes.items() if kind == REFUSED and name[5:].startswith(everyday)]
    assert list(outcomes.values()).count(PASSED) > 0.9 * len(outcomes)


def window(draw, rank, is_dilated=True):
    kernel = [draw.randint(1, 4) for _ in range(rank)]
    options = {"kernel_shape": kernel, "strides": [draw.randint(1, 3) for _ in range(rank)]}
    if draw.random() < 0.4:
        return options | {"auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [draw.randrange(size) for size in kernel * 2]
    dilations = {"dilations": [draw.randint(1, 2) for _ in range(rank)]} if is_dilated else {}
    return options | dilations | {"pads": pads[:rank] * 2 if draw.random() < 0.5 else pads}


def image(draw, rank):
    return noise(2, 4, *(draw.randint(7, 10) for _ in range(rank)))


def convolution(draw, op="Conv"):
    rank, group = draw.randint(1, 3), draw.choice([1, 2, 4])
    options = window(draw, rank)
    if op == "ConvTranspose" and draw.random() < 0.5:
        options["output_padding"] = [draw.randrange(stride) for stride in options["strides"]]
    weights = {"w": noise(4, 4 // group, *options["kernel_shape"]), "b": noise(4)}
    stored, given = (weights, {}) if draw.random() < 0.7 else ({}, weights)
    return node(op, ["x", "w", "b"], ["y"], group=group, **options), {"x": image(draw, rank)} | given, stored, 17


def transposed_convolution(draw):
    return convolution(draw, "ConvTranspose")


def pool(draw):
    rank, op = draw.randint(1, 3), draw.choice(["MaxPool", "AveragePool"])
    options = window(draw, rank)
    if "pads" in options:
        options["ceil_mode"] = draw.randrange(2)
    else:
        # With gaps of two between its windows, ONNX Runtime pads by a negative amount, and the file is refused.
        options["strides"] = [min(stride, 2) for stride in options["strides"]]
    if op == "AveragePool":
        options["count_include_pad"] = draw.randrange(2)
    outputs = ["y", "indices"] if op == "MaxPool" and draw.random() < 0.3 else ["y"]
    return node(op, ["x"], outputs, **options), {"x": image(draw, rank)}, {}, 19


def resize(draw):
    x, mode = image(draw, 2), draw.choice(["nearest", "linear", "cubic"])
    scales = np.array([1, 1, *(draw.choice([0.3, 0.5, 0.75, 1, 1.5, 2, 2.6, 3]) for _ in range(2))], np.float32)
    if draw.random() < 0.15 and mode != "cubic":
        op, opset = ("Upsample", 9) if scales.min() >= 1 else ("Resize", 10)
        return node(op, ["x", "scales"], ["y"], mode=mode), {"x": x}, {"scales": scales}, opset
    transformations = ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "half_pixel_symmetric"]
    options = {"mode": mode, "coordinate_transformation_mode": draw.choice(transformations)}
    if mode == "nearest":
        options["nearest_mode"] = draw.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
    if mode == "cubic":
        options |= {"cubic_coeff_a": draw.choice([-0.5, -0.75]), "exclude_outside": draw.randrange(2)}
    if draw.random() < 0.5:
        return node("Resize", ["x", "", "scales"], ["y"], **options), {"x": x}, {"scales": scales}, 19
    sizes = whole(2, 4, draw.randint(1, 24), draw.randint(1, 24))
    return node("Resize", ["x", "", "", "sizes"], ["y"], **options), {"x": x}, {"sizes": sizes}, 19


def slices(draw):
    ends = [*range(-12, 12), 2**63 - 1, -(2**63)]
    stored = {name: whole(draw.choice(ends), draw.choice(ends[:24])) for name in ("starts", "ends")}
    stored |= {"axes": whole(draw.choice([2, -2]), 3), "steps": whole(*draw.choices([-3, -1, 1, 2], k=2))}
    return node("Slice", ["x", *stored], ["y"]), {"x": image(draw, 2)}, stored, 17


def pads(draw):
    mode, margins = draw.choice(["constant", "reflect", "edge", "wrap"]), [draw.randint(0, 3) for _ in range(8)]
    if draw.random() < 0.6:
        margins[:2] = margins[4:6] = [0, 0]
    margins[0], margins[4] = margins[0] % 2, margins[4] % 2
    return node("Pad", ["x", "pads"], ["y"], mode=mode), {"x": image(draw, 2)}, {"pads": whole(*margins)}, 19


def recurrent(draw):
    op, gates = draw.choice([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    ways, options = 1 + (direction == "bidirectional"), {"hidden_size": 3, "direction": direction}
    stored = {"w": noise(ways, gates * 3, 4), "r": noise(ways, gates * 3, 3), "b": noise(ways, gates * 6)}
    stored |= {"lengths": np.array([5, draw.randint(1, 5)], np.int32), "h": noise(ways, 2, 3)}
    if op == "LSTM":
        stored |= {"c": noise(ways, 2, 3, seed=1), "p": noise(ways, 9)}
        options["input_forget"] = draw.randrange(2)
    if op == "GRU":
        options["linear_before_reset"] = draw.randrange(2)
    if draw.random() < 0.3:
        options["clip"] = 0.8
    inputs = [name if name in ("w", "r") or draw.random() < 0.6 else "" for name in stored]
    return node(op, ["x", *inputs], ["y", "last"], **options), {"x": noise(5, 2, 4)}, stored, 17


@pytest.mark.parametrize("make", [convolution, transposed_convolution, pool, resize, slices, pads, recurrent])
def test_random_options_give_what_onnx_runtime_gives(make):
    compared = 0
    for seed in range(CASES):
        one, inputs, stored, opset = make(random.Random(seed))
        model = graph_of([one], inputs, stored, one.output, opset)
        try:
            expected = by_onnx_runtime(model, inputs)
        except (Fail, InvalidArgument, RuntimeException):
            continue
        compared += 1
        assert_same(by_module(with_edgekit(model), inputs), expected, case=f"seed {seed}: {one}")
    assert compared > CASES * 0.9
