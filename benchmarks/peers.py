"""ncnn and ONNX Runtime in fp32, as engines that speak the runner's line protocol. They are timed from Python.

`python peers.py ncnn|onnxruntime MODEL.onnx THREADS SIDE`
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.tolerance import relative_error

Array = NDArray[np.float32]
Model = Callable[[Array], Array]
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


def ncnn_models(onnx: Path, threads: int) -> list[Model]:
    import ncnn  # noqa: PLC0415

    def load(folder: str, turned_off: list[str]) -> Model:
        net = ncnn.Net()
        net.opt.num_threads = threads
        for option in [*NOT_FP32, "use_vulkan_compute", *turned_off]:
            setattr(net.opt, option, False)
        net.load_param(f"{folder}/model.ncnn.param")
        net.load_model(f"{folder}/model.ncnn.bin")

        def run(batch: Array) -> Array:
            extractor = net.create_extractor()
            extractor.input("in0", ncnn.Mat(batch[0]))
            return np.array(extractor.extract("out0")[1])

        return run

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").symlink_to(onnx.resolve())
        converter = [str(resources.files("pnnx") / "pnnx"), "model.onnx", "fp16=0"]
        subprocess.run(converter, cwd=folder, check=True, capture_output=True)
        return [load(folder, turned_off) for turned_off in NCNN_SETTINGS]


def onnxruntime_models(onnx: Path, threads: int) -> list[Model]:
    import onnxruntime  # noqa: PLC0415

    def load(level: onnxruntime.GraphOptimizationLevel) -> Model:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.graph_optimization_level = threads, level
        session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        return lambda batch: session.run(None, {"input": batch})[0]

    levels = onnxruntime.GraphOptimizationLevel
    return [load(level) for level in (levels.ORT_ENABLE_ALL, levels.ORT_ENABLE_EXTENDED)]


def milliseconds(model: Model, batch: Array) -> float:
    started = time.perf_counter()
    model(batch)
    return 1000 * (time.perf_counter() - started)


def fastest(models: list[Model], batch: Array) -> Model:
    times = [milliseconds(model, batch) for _, model in itertools.product(range(SETTING_RUNS), models)]
    return models[int(np.reshape(times, (SETTING_RUNS, -1)).min(0).argmin())]


def serve(runtime: str, onnx: str, threads: str, side: str) -> None:
    # The libraries may print.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    models = {"ncnn": ncnn_models, "onnxruntime": onnxruntime_models}[runtime](Path(onnx), int(threads))
    for command, *arguments in map(str.split, sys.stdin):
        reply: object = None
        if command == "input":
            batch = (
                np.fromfile(arguments[0], np.float32).reshape(1, int(side), int(side), -1).transpose(0, 3, 1, 2).copy()
            )
            models = [fastest(models, batch)]
        elif command == "check":
            if (error := relative_error(models[0](batch), np.fromfile(arguments[1], np.float32))) > float(arguments[0]):
                sys.exit(f"its output is off by {error:.1e} of the largest")
        elif command == "time":
            reply = [milliseconds(models[0], batch) for _ in range(int(arguments[0]))]
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
