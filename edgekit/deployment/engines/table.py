"""The engines that a bundle is measured in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Tensors
from edgekit.bundle.tolerance import (
    FP16_TOLERANCE,
    GENERATED_TOLERANCE,
    WINOGRAD_TOLERANCE,
    int8_tolerance,
    relative_error,
    rounding_tolerance,
)
from edgekit.deployment.devices.device import Programs
from edgekit.errors import EdgekitError
from edgekit.options import BACKENDS

_FLOAT_FILES = {files.MODEL_INT8: files.MODEL_TFLITE, files.DENSE_INT8: files.DENSE_TFLITE}
_ISAS_WITH_FP16 = ("auto", "neon")


@dataclass(frozen=True)
class EngineSpec:
    name: str
    runtime: Literal["litert", "mnn"]
    file: str
    precision: Literal["fp32", "fp16", "fp16-storage", "int8"] = "fp32"
    uses_delegate: bool = False
    generates: bool = False
    on_gpu: bool = False
    # MNN's inputs and outputs, as in runtime/bench/runner/main.c, unless there is one of each.
    ports: tuple[str, ...] = ()

    @property
    def is_ours(self) -> bool:
        """As against a baseline, which the delegate's dense kernels are too."""
        return self.uses_delegate and self.file != files.DENSE_TFLITE

    @property
    def model_on_device(self) -> str:
        return f"{self.file.partition('.')[0]}.mnn" if self.runtime == "mnn" else self.file

    def tolerance(self, sample: Mapping[str, NDArray[np.float32]]) -> float:
        if self.precision == "int8":
            return int8_tolerance(sample[self.file], sample[_FLOAT_FILES.get(self.file, self.file)])
        if self.precision != "fp32":
            return FP16_TOLERANCE
        if self.generates:
            return GENERATED_TOLERANCE
        uses_winograd = self.runtime == "mnn" or (self.on_gpu and not self.uses_delegate)
        # The two formats were checked against PyTorch, so what lies between them is rounding.
        twins = [sample.get(f"{self.file.partition('.')[0]}.{suffix}") for suffix in ("tflite", "onnx")]
        rounding = 0 if twins[0] is None or twins[1] is None else relative_error(twins[0], twins[1])
        return max(rounding_tolerance(rounding), WINOGRAD_TOLERANCE * uses_winograd)

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        # int8 goes by the file.
        floats = "fp16" if self.precision == "fp16" else "fp32"
        if self.runtime == "mnn":
            decoding = [f"steps={steps}", files.step_file(self.model_on_device)] if steps else []
            return [*programs.mnn, self.model_on_device, str(threads), floats, *decoding, *self.ports]
        if self.on_gpu and not self.uses_delegate:
            return [*programs.litert_gpu, self.file, str(threads), floats]
        if self.on_gpu:
            own = {"backend": "gpu", "precision": self.precision, "kernels": "auto" if self.is_ours else "dense"}
            own |= {"cache": programs.program_cache, **delegate_options}
            return programs.litert_command(self.file, threads, "fp32", own)
        options = {"precision": floats, **delegate_options} if self.uses_delegate else None
        return programs.litert_command(
            self.model_on_device, threads, floats, options, steps, "auto" if self.generates else None
        )


OURS = EngineSpec("edgekit", "litert", files.MODEL_TFLITE, uses_delegate=True)
MAIN_BASELINE = EngineSpec("litert-dense", "litert", files.DENSE_TFLITE)
_FP16_BASELINE = EngineSpec("litert-fp16", "litert", files.DENSE_TFLITE, "fp16")
_SPARSE_BASELINE = EngineSpec("litert-sparse", "litert", files.MODEL_TFLITE)
ENGINES = [
    OURS,
    MAIN_BASELINE,
    _FP16_BASELINE,
    _SPARSE_BASELINE,
    EngineSpec("mnn-dense", "mnn", files.DENSE_ONNX),
    EngineSpec("mnn-fp16", "mnn", files.DENSE_ONNX, "fp16"),
    EngineSpec("mnn-sparse", "mnn", files.MODEL_ONNX),
    EngineSpec("edgekit-fp16", "litert", files.MODEL_TFLITE, "fp16", uses_delegate=True),
    EngineSpec("edgekit-int8", "litert", files.MODEL_INT8, "int8", uses_delegate=True),
    EngineSpec("litert-int8", "litert", files.DENSE_INT8, "int8"),
]
OURS_ON_GPU = replace(OURS, name="edgekit-gpu", on_gpu=True)
_STOCK_GPU = replace(MAIN_BASELINE, name="litert-gpu", on_gpu=True)
# With the CPU's best beside them, since a GPU is not always the faster.
GPU_ENGINES = [
    OURS_ON_GPU,
    _STOCK_GPU,
    replace(OURS_ON_GPU, name="edgekit-gpu-fp16-storage", precision="fp16-storage"),
    replace(OURS_ON_GPU, name="edgekit-gpu-fp16", precision="fp16"),
    replace(_STOCK_GPU, name="litert-gpu-fp16", precision="fp16"),
    replace(OURS_ON_GPU, name="edgekit-gpu-dense", file=files.DENSE_TFLITE),
    OURS,
    MAIN_BASELINE,
    _FP16_BASELINE,
]


def check_backend(bundle: Bundle, backend: str) -> None:
    manifest = bundle.manifest
    if backend not in BACKENDS:
        raise EdgekitError(f"the backend is {backend!r}: expected {' or '.join(BACKENDS)}")
    if backend == "gpu" and manifest.captioning:
        raise EdgekitError("a captioner is measured only on the CPU: leave out --backend gpu")
    if backend == "gpu" and (manifest.mixture or manifest.puppet):
        raise EdgekitError("a GPU measures one network at a time: cut one out with 'edgekit export --point'")


def engines_for(bundle: Bundle, has_fp16: bool, isa: str, backend: str = "cpu") -> list[EngineSpec]:
    """Those whose precision the bundle and the CPU have."""

    def applies(spec: EngineSpec) -> bool:
        if spec.on_gpu:
            return True
        if spec.precision == "fp16":
            return has_fp16 and (isa in _ISAS_WITH_FP16 or not spec.uses_delegate)
        return spec.precision == "fp32" or spec.file in bundle.manifest.files

    specs = [spec for spec in (GPU_ENGINES if backend == "gpu" else ENGINES) if applies(spec)]
    if bundle.manifest.original:
        specs = _with_original(bundle, specs)
    if tensors := bundle.manifest.tensors:
        specs = [_for_mnn(bundle, tensors, spec) if spec.runtime == "mnn" else spec for spec in specs]
        if tensors.is_quantised:
            return [replace(spec, precision="int8") for spec in specs if spec.precision == "fp32"]
    if not bundle.manifest.puppet:
        return specs
    # Alone, a stock runtime would generate the kernels again for every image, which is no baseline.
    dense_files = (files.DENSE_TFLITE, files.DENSE_ONNX)
    return [
        replace(spec, generates=spec.uses_delegate) for spec in specs if spec.uses_delegate or spec.file in dense_files
    ]


def _with_original(bundle: Bundle, specs: list[EngineSpec]) -> list[EngineSpec]:
    """The user's own file is the first baseline on the CPU. No file runs twice in the same way."""
    own, hashes = bundle.manifest.baseline_file, bundle.manifest.files
    if hashes.get(files.MODEL_TFLITE) == hashes.get(files.DENSE_TFLITE):
        specs = [spec for spec in specs if spec != _SPARSE_BASELINE]
    if not bundle.manifest.compression.layers:
        specs = [spec for spec in specs if spec.file != files.MODEL_ONNX]
    first = own_baseline(bundle)
    if own != files.DENSE_TFLITE and _FP16_BASELINE in specs:
        specs.insert(specs.index(_FP16_BASELINE), replace(first, name=f"{first.name}-fp16", precision="fp16"))
    others = [spec for spec in specs if spec != first]
    others.insert(others.index(OURS) + 1, first)
    return others


def own_baseline(bundle: Bundle) -> EngineSpec:
    """Stock LiteRT on the file that the user had."""
    own = bundle.manifest.baseline_file
    named = {spec.file: spec for spec in (MAIN_BASELINE, _SPARSE_BASELINE)}
    return named.get(own, EngineSpec("litert-original", "litert", own))


def _for_mnn(bundle: Bundle, tensors: Tensors, spec: EngineSpec) -> EngineSpec:
    """A bundle that came from TFLite has no ONNX files, and MNN converts those that it has."""
    inputs = [
        f"{tensor.dtype}:{math.prod(tensor.shape)}" + ":image" * (len(tensor.shape) == 4 and tensor.dtype == "float32")
        for tensor in tensors.inputs
    ]
    file = spec.file if spec.file in bundle.manifest.files else spec.file.replace(".onnx", ".tflite")
    return replace(spec, file=file, ports=(",".join(inputs), str(len(tensors.outputs))))
