"""The engines that a bundle is measured in."""

from dataclasses import replace

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.engines.delegate import Delegate, GpuDelegate
from edgekit.deployment.engines.litert import LitertGpu, Xnnpack
from edgekit.deployment.engines.mnn import Mnn

_ISAS_WITH_FP16 = ("auto", "neon")

OURS = Delegate("edgekit", files.MODEL_TFLITE)
MAIN_BASELINE = Xnnpack("litert-dense", files.DENSE_TFLITE)
OURS_IN_INT8 = Delegate("edgekit-int8", files.MODEL_INT8, "int8")
INT8_BASELINE = Xnnpack("litert-int8", files.DENSE_INT8, "int8")
_FP16_BASELINE = Xnnpack("litert-fp16", files.DENSE_TFLITE, "fp16")
_SPARSE_BASELINE = Xnnpack("litert-sparse", files.MODEL_TFLITE)
ENGINES = [
    OURS,
    MAIN_BASELINE,
    _FP16_BASELINE,
    _SPARSE_BASELINE,
    Mnn("mnn-dense", files.DENSE_ONNX),
    Mnn("mnn-fp16", files.DENSE_ONNX, "fp16"),
    Mnn("mnn-sparse", files.MODEL_ONNX),
    Delegate("edgekit-fp16", files.MODEL_TFLITE, "fp16"),
    OURS_IN_INT8,
    INT8_BASELINE,
]
# With the CPU's best beside them, since a GPU is not always the faster.
GPU_ENGINES = [
    GpuDelegate("edgekit-gpu", files.MODEL_TFLITE),
    LitertGpu("litert-gpu", files.DENSE_TFLITE),
    GpuDelegate("edgekit-gpu-fp16-storage", files.MODEL_TFLITE, "fp16-storage"),
    GpuDelegate("edgekit-gpu-fp16", files.MODEL_TFLITE, "fp16"),
    LitertGpu("litert-gpu-fp16", files.DENSE_TFLITE, "fp16"),
    GpuDelegate("edgekit-gpu-dense", files.DENSE_TFLITE),
    OURS,
    MAIN_BASELINE,
    _FP16_BASELINE,
]


def engines_for(bundle: Bundle, has_fp16: bool, isa: str, backend: str = "cpu") -> list[Engine]:
    """Those whose precision the bundle and the CPU have."""

    def applies(spec: Engine) -> bool:
        if spec.on_gpu:
            return True
        if spec.precision == "fp16":
            return has_fp16 and (isa in _ISAS_WITH_FP16 or not spec.uses_delegate)
        return spec.precision == "fp32" or spec.file in bundle.manifest.files

    specs = [spec for spec in (GPU_ENGINES if backend == "gpu" else ENGINES) if applies(spec)]
    if bundle.manifest.original:
        specs = _with_original(bundle, specs)
    specs = [spec.fitted_to(bundle.manifest) for spec in specs]
    if bundle.manifest.tensors and bundle.manifest.tensors.is_quantised:
        return [replace(spec, precision="int8") for spec in specs if spec.precision == "fp32"]
    return specs


def _with_original(bundle: Bundle, specs: list[Engine]) -> list[Engine]:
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


def own_baseline(bundle: Bundle) -> Engine:
    """Stock LiteRT on the file that the user had."""
    own = bundle.manifest.baseline_file
    named = {spec.file: spec for spec in (MAIN_BASELINE, _SPARSE_BASELINE)}
    return named.get(own, Xnnpack("litert-original", own))
