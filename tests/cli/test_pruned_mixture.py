import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import TensorType
from safetensors.numpy import load_file

import edgekit
from edgekit.api.export import export
from edgekit.bundle.graph import read_flatbuffer, read_graph
from edgekit.deployment.report.points import budget_text
from edgekit.tasks.mixture.measuring import fit_budget
from edgekit.tasks.mixture.settings import MOST_POINTS, MOST_STAGES
from edgekit.tasks.table import format_bundle


@pytest.fixture(scope="session")
def pruned(compressed_once, scenes):
    shape = {"depth": 2, "scales": 2, "width": 32, "epochs": 15, "batch_size": 4}
    return compressed_once("pm", "cnmm", method="mixture", data=scenes, rate=3, sparsity=0.5, int8=True, **shape)


def zeros_in(path):
    nodes = [node for node in read_graph(path).nodes.values() if node.weights]
    return {node.layer: 1 - node.nonzero_weights / node.weights for node in nodes}


def test_the_files_have_the_zeros_and_the_scores_of_the_manifest(pruned, scenes):
    manifest, compression = pruned.manifest, pruned.manifest.compression
    assert (compression.rate, compression.sparsity) == pytest.approx((3, 0.5), abs=0.02)
    assert compression.block == 4
    found = zeros_in(pruned.file("model.tflite"))
    assert found == pytest.approx({name: compression.layers.get(name, 0) for name in found})
    assert max(zeros_in(pruned.file("dense.tflite")).values()) == 0
    taps = load_file(pruned.file("weights.safetensors"))["stem.1.matrix"].reshape(32, 9, -1)
    assert set(np.count_nonzero(taps, axis=1).ravel()) == {0, 4}

    assert edgekit.eval(pruned.folder, data=scenes).metrics == manifest.metrics
    assert min(scores["miou"] for scores in manifest.metrics.values()) > 0.85
    for point in manifest.points:
        assert point.int8_metrics == pytest.approx(point.metrics, abs=0.02)
    assert all(part in format_bundle(pruned) for part in ("without zeros", "in int8: dense"))


def test_no_full_size_mask_is_converted_from_int8(pruned):
    for graph in read_flatbuffer(pruned.file("model.int8.tflite")).subgraphs:
        mask = list(graph.tensors[graph.outputs[0]].shape)
        shapes = [list(tensor.shape) for tensor in graph.tensors if tensor.type == TensorType.INT8]
        last = graph.tensors[graph.operators[-1].inputs[0]]
        assert shapes and last.type == TensorType.FLOAT32 and list(last.shape) != mask


def test_a_point_is_cut_out_in_both_precisions(pruned, scenes, tmp_path):
    point, photo = pruned.manifest.points[0], scenes / "val" / "images" / "scène 0.jpg"
    one = export(pruned.folder, point=point.id, output=tmp_path / "one")
    metrics = edgekit.eval(one.folder, data=scenes).metrics
    assert (metrics["compressed"], metrics["compressed_int8"]) == (point.metrics, point.int8_metrics)
    assert metrics == one.manifest.metrics
    alone = edgekit.run(one.folder, photo, int8=True, output=tmp_path / "alone")[0]
    assert edgekit.run(pruned.folder, photo, int8=True, point=point.id, output=tmp_path / "masks")[0].top == alone.top
    assert edgekit.run(pruned.folder, photo, int8=True, output=tmp_path / "masks")[0].exit
    assert edgekit.deploy(one.folder, device="host", profile="quick", output=tmp_path / "report").skipped == []


def test_the_whole_mixture_cut_out_has_all_the_zeros(pruned, tmp_path):
    whole = export(pruned.folder, point=pruned.manifest.points[-1].id, output=tmp_path / "whole")
    found = {name: share for name, share in zeros_in(whole.file("model.tflite")).items() if share}
    assert found == pytest.approx(whole.manifest.compression.layers)
    assert whole.manifest.compression.whole_model_rate > 2
    assert whole.file("model.tflite").stat().st_size < 0.8 * whole.file("dense.tflite").stat().st_size


def test_a_plan_has_room_for_the_largest_mixture():
    header = (Path(edgekit.__file__).parent / "runtime/bench/scheduler/plan.h").read_text(encoding="utf-8")
    assert int(re.search(r"MAX_ENGINES = (\d+)", header)[1]) > 2 * MOST_POINTS + MOST_STAGES


def test_deploy_times_every_point_in_int8_and_takes_it_where_float_is_too_slow(pruned, tmp_path):
    report = edgekit.deploy(pruned.folder, device="host", profile="quick", output=tmp_path)
    points = pruned.manifest.points
    assert report.skipped == []
    assert [(of.id, of.metrics) for of in report.int8_points] == [(of.id, of.int8_metrics) for of in points]
    # The float file would pass the check of an int8 point too, but with another error.
    default = next(point for point in report.int8_points if point.id == pruned.manifest.mixture.default_point)
    assert default.max_abs_error == pytest.approx(report.engine("edgekit-int8").max_abs_error, abs=1e-6)
    assert "int8 median ms" in (tmp_path / "report.html").read_text()

    slow, fast = (
        [point.model_copy(update={"p90_ms": ms * number}) for number, point in enumerate(timed, 1)]
        for timed, ms in ((report.points, 4), (report.int8_points, 2))
    )
    for ms, text in {1: "The fastest, p1 in int8, takes 2.000", 3: "is p1 in int8: 2.000"}.items():
        budget = fit_budget(pruned, slow, ms, False, fast)
        assert text in budget_text(report.model_copy(update={"points": slow, "int8_points": fast, "budget": budget}))
    assert not fit_budget(pruned, slow, 1000, False, fast).is_int8
