"""A dense convolution in CLBlast, on the first OpenCL device, through its C interface."""

import ctypes
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p

import numpy as np
import torch

ANY_DEVICE, GPU, COPIED_IN = 0xFFFFFFFF, 4, 1 | 32
CROSS_CORRELATION, ROW_MAJOR, AS_IT_IS = 151, 101, 111
RUNS = 3


class ClBlast:
    def __init__(self) -> None:
        self._cl, self._blast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        for name in ("clCreateContext", "clCreateCommandQueue", "clCreateBuffer"):
            getattr(self._cl, name).restype = c_void_p
        platforms, count, device = (c_void_p * 16)(), ctypes.c_uint(), c_void_p()
        self._cl.clGetPlatformIDs(16, platforms, byref(count))
        # The delegate's choice.
        choices = [
            (c_void_p(platform), c_uint64(kind)) for kind in (GPU, ANY_DEVICE) for platform in platforms[: count.value]
        ]
        next(choice for choice in choices if not self._cl.clGetDeviceIDs(*choice, 1, byref(device), None))
        self._context = c_void_p(self._cl.clCreateContext(None, 1, byref(device), None, None, None))
        self._queue = c_void_p(self._cl.clCreateCommandQueue(self._context, device, c_uint64(0), None))

    def convolution_ms(self, channels: int, filters: int, side: int) -> float:
        """3x3 with padding, by the faster of its two ways. Only the kernels count: no bias, pool or transfer."""
        image, kernels = torch.randn(channels, side, side), torch.randn(filters, channels, 3, 3)
        expected = torch.nn.functional.conv2d(image, kernels, padding=1).numpy()
        columns = np.zeros((9 * channels, side * side), np.float32)
        buffers = [self._buffer(array) for array in (image.numpy(), kernels.numpy(), 0 * expected, columns)]
        given, weights, result, spread = ((buffer, c_size_t(0)) for buffer in buffers)
        window = [CROSS_CORRELATION, *map(c_size_t, (channels, side, side, 3, 3, 1, 1, 1, 1, 1, 1))]
        rows, pixels, depth, end = (
            c_size_t(filters),
            c_size_t(side * side),
            c_size_t(9 * channels),
            (byref(self._queue), None),
        )

        def direct() -> int:
            return self._blast.CLBlastSconvgemm(*window, rows, c_size_t(1), *given, *weights, *result, *end)

        def by_columns() -> int:
            product = [rows, pixels, depth, c_float(1), *weights, depth, *spread, pixels, c_float(0), *result, pixels]
            return self._blast.CLBlastSim2col(*window, *given, *spread, *end) or self._blast.CLBlastSgemm(
                ROW_MAJOR, AS_IT_IS, AS_IT_IS, *product, *end
            )

        fastest = min(self._median_ms(way, buffers[2], expected) for way in (direct, by_columns))
        for buffer in buffers:
            self._cl.clReleaseMemObject(buffer)
        return fastest

    def _buffer(self, array: np.ndarray) -> c_void_p:
        size, data = c_size_t(array.nbytes), c_void_p(array.ctypes.data)
        return c_void_p(self._cl.clCreateBuffer(self._context, c_uint64(COPIED_IN), size, data, None))

    def _median_ms(self, run: Callable[[], int], result: c_void_p, expected: np.ndarray) -> float:
        times = []
        for _ in range(1 + RUNS):
            start = time.perf_counter()
            if status := run() or self._cl.clFinish(self._queue):
                raise RuntimeError(f"CLBlast failed with status {status}")
            times.append(time.perf_counter() - start)
        found = np.empty_like(expected)
        place = c_size_t(0), c_size_t(found.nbytes), c_void_p(found.ctypes.data)
        self._cl.clEnqueueReadBuffer(self._queue, result, 1, *place, 0, None, None)
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
        return 1e3 * float(np.median(times[1:]))
