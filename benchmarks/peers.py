"""ncnn, ONNX Runtime and MNN in fp32, as engines that speak the runner's line protocol. They are timed from Python.

`python peers.py ncnn|onnxruntime|mnn MODEL THREADS SIDE OUTPUT...`, with a model that `peer_arguments` has converted.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.samples import SAMPLE_INPUT, joined, numbered
from edgekit.bundle.tolerance import relative_error
from edgekit.core.errors import explained
from edgekit.deployment.engines.mnn_files import mnn_file

Array = NDArray[np.float32]
SETTING_RUNS = 4
# What each of ncnn's settings turns off. It picks among its Winograd sizes by rule, and not always the fastest.
NCNN_SETTINGS = [
    [],
    ["use_winograd63_convolution"],
    ["use_winograd63_convolution", "use_winograd43_convolution"],
    ["use_winograd23_convolution", "use_winograd43_convolution"],
    ["use_winograd_convolution"],
]
NOT_FP32 = ["use_fp16_storage", "use_fp16_packed", "use_fp16_arithmetic", "use_bf16_storage", "use_bf16_packed"]


class Model(NamedTuple):
    """Only `run` is timed, as in the runner. It takes what `feed` gives, and `read` takes one of its outputs."""

    run: Callable[[Any], Sequence[Any]]
    feed: Callable[[Array], Any] = lambda batch: batch
    read: Callable[[Any], Array] = np.array


def peer_arguments(runtime: str, bundle: Bundle, threads: int, cache: Path) -> tuple[str, list[str]]:
    """The bundle's file that the peer's model is made from, and this program's arguments."""
    graph = read_flatbuffer(bundle.file(files.DENSE_TFLITE)).subgraphs[0]
    if runtime == "mnn" and files.DENSE_ONNX not in bundle.manifest.files:
        source, outputs = files.DENSE_TFLITE, [graph.tensors[output].name.decode() for output in graph.outputs]
    else:
        numbers = range(len(graph.outputs))
        source, outputs = files.DENSE_ONNX, [f"out{n}" if runtime == "ncnn" else numbered("output", n) for n in numbers]
    model = bundle.file(source)
    if runtime != "onnxruntime":
        model = mnn_file(model, sparse=False) if runtime == "mnn" else ncnn_folder(model, cache)
    side = bundle.sample()[SAMPLE_INPUT].shape[1]
    return source, [runtime, str(model.resolve()), str(threads), str(side), *outputs]


def ncnn_folder(onnx: Path, cache: Path) -> Path:
    with explained("pnnx cannot convert the model"):
        folder = cache / f"{files.sha256(onnx)}-pnnx-{metadata.version('pnnx')}"
        if not folder.exists():
            cache.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                Path(scratch, "model.onnx").symlink_to(onnx.resolve())
                converter = [str(resources.files("pnnx") / "pnnx"), "model.onnx", "fp16=0"]
                subprocess.run(converter, cwd=scratch, check=True, capture_output=True)
                (kept := Path(scratch, "kept")).mkdir()
                for name in ("model.ncnn.param", "model.ncnn.bin"):
                    Path(scratch, name).rename(kept / name)
                kept.rename(folder)
    return folder


def ncnn_models(folder: str, threads: int, outputs: Sequence[str]) -> list[Model]:
    import ncnn  # noqa: PLC0415

    def load(turned_off: list[str]) -> Model:
        net = ncnn.Net()
        net.opt.num_threads = threads
        for option in [*NOT_FP32, "use_vulkan_compute", *turned_off]:
            setattr(net.opt, option, False)
        if net.load_param(f"{folder}/model.ncnn.param") or net.load_model(f"{folder}/model.ncnn.bin"):
            sys.exit("ncnn cannot load the converted model")

        def run(image: Any) -> list[Any]:
            extractor = net.create_extractor()
            extractor.input("in0", image)
            return [extractor.extract(name)[1] for name in outputs]

        return Model(run, feed=lambda batch: ncnn.Mat(batch[0]).clone())

    return [load(turned_off) for turned_off in NCNN_SETTINGS]


def onnxruntime_models(onnx: str, threads: int, outputs: Sequence[str]) -> list[Model]:
    import onnxruntime  # noqa: PLC0415

    def load(level: onnxruntime.GraphOptimizationLevel) -> Model:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.graph_optimization_level = threads, level
        session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        return Model(lambda batch: session.run(outputs, {"input": batch}))

    levels = onnxruntime.GraphOptimizationLevel
    return [load(level) for level in (levels.ORT_ENABLE_ALL, levels.ORT_ENABLE_EXTENDED)]


def mnn_models(path: str, threads: int, outputs: Sequence[str]) -> list[Model]:
    """For models that the runner's own MNN engine does not take."""
    import _mnncengine as mnn  # noqa: PLC0415

    interpreter = mnn.Interpreter(path)
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    image, results = interpreter.getSessionInput(session), [interpreter.getSessionOutput(session, n) for n in outputs]
    # A model from TFLite is channel-last.
    is_channel_last = image.getDimensionType() == mnn.Tensor_DimensionType_Tensorflow
    layout = mnn.Tensor_DimensionType_Tensorflow if is_channel_last else mnn.Tensor_DimensionType_Caffe

    def on_host(values: Array) -> Any:
        return mnn.Tensor(values.shape, mnn.Halide_Type_Float, values, layout)

    def feed(batch: Array) -> None:
        image.copyFrom(on_host(batch.transpose(0, 2, 3, 1).copy() if is_channel_last else batch))

    def run(_: None) -> list[Any]:
        interpreter.runSession(session)
        return results

    def read(result: Any) -> Array:
        copy = on_host(np.zeros(result.getShape(), np.float32))
        result.copyToHostTensor(copy)
        return np.array(copy.getNumpyData())

    return [Model(run, feed, read)]


def milliseconds(model: Model, batch: Array) -> float:
    fed = model.feed(batch)
    started = time.perf_counter()
    model.run(fed)
    return 1000 * (time.perf_counter() - started)


def fastest(models: list[Model], batch: Array) -> Model:
    times = [milliseconds(model, batch) for _, model in itertools.product(range(SETTING_RUNS), models)]
    return models[int(np.reshape(times, (SETTING_RUNS, -1)).min(0).argmin())]


def serve(runtime: str, path: str, threads: str, side: str, *outputs: str) -> None:
    # The libraries may print.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    models = {"ncnn": ncnn_models, "onnxruntime": onnxruntime_models, "mnn": mnn_models}[runtime](
        path, int(threads), outputs
    )
    for command, *arguments in map(str.split, sys.stdin):
        reply: object = None
        if command == "input":
            batch = (
                np.fromfile(arguments[0], np.float32).reshape(1, int(side), int(side), -1).transpose(0, 3, 1, 2).copy()
            )
            models = [fastest(models, batch)]
        elif command == "check":
            found = joined([*map(models[0].read, models[0].run(models[0].feed(batch)))])
            if (error := relative_error(found, np.fromfile(arguments[1], np.float32))) > float(arguments[0]):
                sys.exit(f"its output is off by {error:.1e} of the largest")
        elif command == "time":
            reply = [milliseconds(models[0], batch) for _ in range(int(arguments[0]))]
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
