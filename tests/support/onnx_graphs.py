"""Small ONNX files, and ONNX Runtime's answers for them."""

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from edgekit.models.tensors import tensors_in

node = helper.make_node


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def whole(*values):
    return np.array(values, np.int64)


def graph_of(nodes, inputs, constants=None, outputs=("y",), opset=17, open_axes=()):
    """`inputs` has an example of each, by name."""
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(example.dtype),
            [f"side{axis}" if axis in open_axes else side for axis, side in enumerate(example.shape)],
        )
        for name, example in inputs.items()
    ]
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "graph", declared, [onnx.ValueInfoProto(name=name) for name in outputs], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model)


def save(path, *arguments, **options):
    onnx.save(graph_of(*arguments, **options), path)
    return path


def by_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def by_module(module, inputs):
    with torch.no_grad():
        return [of.numpy() for of in tensors_in(module(*(torch.from_numpy(array) for array in inputs.values())))]


def assert_same(found, expected, tolerance=1e-5, case=""):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape, case
        np.testing.assert_allclose(
            ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max(initial=1e-30), err_msg=case
        )
