"""MNN's Python wheel behind the runner's line protocol: `python -m edgekit.devices.mnn_engine MODEL THREADS`."""

import json
import os
import sys
import time
from typing import Any

import numpy as np


class MnnSession:
    def __init__(self, model: str, threads: int) -> None:
        import MNN  # noqa: PLC0415  (it prints on stdout, which must be out of its way first)

        self._mnn = MNN
        self._interpreter = MNN.Interpreter(model)
        self._session = self._interpreter.createSession({"numThread": threads, "precision": "high"})
        self._input = self._interpreter.getSessionInput(self._session)
        self._sample: Any = None

    def describe(self, argument: str) -> dict[str, list[object]]:
        return {"plan": [], "verdicts": []}

    def input(self, path: str) -> None:
        batch, channels, height, width = self._input.getShape()
        channel_last = np.fromfile(path, np.float32).reshape(batch, height, width, channels)
        self._pixels = np.ascontiguousarray(channel_last.transpose(0, 3, 1, 2))
        self._sample = self._host_tensor(self._pixels)

    def output(self, path: str) -> None:
        self._run()
        result = self._interpreter.getSessionOutput(self._session)
        values = np.zeros(result.getShape(), np.float32)
        copy = self._host_tensor(values)
        result.copyToHostTensor(copy)
        np.array(copy.getData(), np.float32).tofile(path)

    def time(self, runs: str) -> list[float]:
        return [self._run() for _ in range(int(runs))]

    def profile(self, runs: str) -> list[list[dict[str, object]]]:
        return [self._run_with_events() for _ in range(int(runs))]

    def _host_tensor(self, values: Any) -> Any:
        return self._mnn.Tensor(values.shape, self._mnn.Halide_Type_Float, values, self._mnn.Tensor_DimensionType_Caffe)

    def _run(self) -> float:
        self._input.copyFrom(self._sample)
        start = time.perf_counter()
        status = self._interpreter.runSession(self._session)
        elapsed = time.perf_counter() - start
        if status:
            sys.exit(f"MNN failed with error code {status}")
        return elapsed * 1e3

    def _run_with_events(self) -> list[dict[str, object]]:
        events: list[dict[str, object]] = []
        start = 0.0

        def before(tensors: object, op: object) -> bool:
            nonlocal start
            start = time.perf_counter()
            return True

        def after(tensors: object, op: Any) -> bool:
            milliseconds = (time.perf_counter() - start) * 1e3
            events.append({"source": "mnn", "index": len(events), "name": op.getName(), "ms": milliseconds})
            return True

        self._input.copyFrom(self._sample)
        self._interpreter.runSessionWithCallBackInfo(self._session, before, after)
        return events


def main(model: str, threads: str) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    session = MnnSession(model, int(threads))
    for line in sys.stdin:
        command, _, argument = line.rstrip("\n").partition(" ")
        print(json.dumps(getattr(session, command)(argument)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
