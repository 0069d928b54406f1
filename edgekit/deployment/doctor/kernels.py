"""Runs every variant of edgekit's kernels that a device has, against LiteRT's reference kernels on the computer."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgekit.bundle.tolerance import FP16_TOLERANCE, rounding_tolerance
from edgekit.core.quiet import quiet
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.bench.plan import INPUT, PLAN, PlannedEngine, plan_text
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.bench.records import EngineResults, read_records
from edgekit.deployment.devices.device import Device, Programs
from edgekit.deployment.doctor.findings import Check
from edgekit.deployment.doctor.probe_model import ProbeModel

_MODEL, _EXPECTED = "probe.tflite", "probe.expected"
# Kernels may round a step apart, and that grows a little over the layers.
_INT8_TOLERANCE = 4 / 127
# What the delegate says of an instruction set or a precision that the device lacks.
_ABSENT = ("this CPU has", "needs NEON with", "has no fp16")
_NO_OPENCL = "no OpenCL"


class _Variant(NamedTuple):
    precision: str
    options: dict[str, str] | None  # None is LiteRT alone

    @property
    def name(self) -> str:
        where = "LiteRT alone" if self.options is None else self.options.get("isa", "GPU")
        return f"{where}, {self.precision}"


def kernel_checks(device: Device, programs: Programs) -> Iterator[Check]:
    is_arm = device.record.abi.lower().startswith(("arm", "aarch"))
    isas = ["reference", *(["neon", "armv8"] if is_arm else ["avx2", "avx512"])]
    floats = [_Variant("fp32", None), *(_Variant("fp32", {"isa": isa}) for isa in isas if isa != "armv8")]
    floats += [_Variant("fp16", {"isa": "neon", "precision": "fp16"})] * is_arm
    int8 = [_Variant("int8", None), *(_Variant("int8", {"isa": isa}) for isa in isas)]
    on_gpu = {"backend": "gpu", "cache": programs.program_cache}
    gpu = [_Variant(name, on_gpu | {"precision": name}) for name in ("fp32", "fp16")]
    yield from _run(device, programs, ProbeModel(int8=False), floats)
    yield from _run(device, programs, ProbeModel(int8=True), int8)
    # Where the vendor has a library, it is a fault that it does not load.
    may_lack_gpu = not device.read_hardware().has_vendor_opencl
    for check in _run(device, programs, ProbeModel(int8=False, with_head=False), gpu):
        yield check.model_copy(update={"status": "absent"}) if may_lack_gpu and _NO_OPENCL in check.detail else check


def _run(device: Device, programs: Programs, model: ProbeModel, variants: Sequence[_Variant]) -> Iterator[Check]:
    tolerances = {"fp32": rounding_tolerance(0), "fp16": FP16_TOLERANCE, "int8": _INT8_TOLERANCE}
    engines = {
        f"variant{number}": PlannedEngine(
            tolerances[precision],
            _EXPECTED,
            programs.litert_command(_MODEL, 2, "fp32", None if options is None else options | {"claim": "all"}),
        )
        for number, (precision, options) in enumerate(variants)
    }
    # The scheduler checks each engine's output before the first round.
    plan = plan_text(load_profile("quick").model_copy(update={"rounds": 0}), [], engines)
    with scratch_folder() as scratch:
        _write_probe(model, scratch)
        (scratch / PLAN).write_text(plan, encoding="utf-8", errors="surrogateescape", newline="\n")
        with closing(device.run_plan("edgekit-doctor", {path.name: path for path in scratch.iterdir()})) as lines:
            results = read_records(lines, required=())
    return (_check(variant, results.engines[name]) for variant, name in zip(variants, engines, strict=True))


def _write_probe(model: ProbeModel, folder: Path) -> None:
    (folder / _MODEL).write_bytes(content := model.to_bytes())
    (folder / INPUT).write_bytes(model.input.tobytes())
    with quiet():
        reference = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        reference.allocate_tensors()
        reference.set_tensor(reference.get_input_details()[0]["index"], model.input)
        reference.invoke()
    outputs = [reference.get_tensor(details["index"]).ravel() for details in reference.get_output_details()]
    (folder / _EXPECTED).write_bytes(np.concatenate(outputs).astype(np.float32).tobytes())


def _check(variant: _Variant, results: EngineResults) -> Check:
    if failure := results.failure:
        is_absent = any(words in failure for words in _ABSENT)
        return Check(name=variant.name, status="absent" if is_absent else "failed", detail=failure)
    placement = results.placement
    kernels = sorted({verdict["kernel"] for verdict in placement["verdicts"] if "kernel" in verdict})
    if variant.options is not None and not kernels:
        return Check(name=variant.name, status="failed", detail="the delegate took no layer")
    gpu = placement.get("gpu", {})
    parts = [
        f"error {json.loads(results.replies['check'])['relative_error']:.0e}",
        gpu and f"on {gpu['name']}{', a software GPU' * gpu['software']}",
        ", ".join(kernels),
    ]
    return Check(name=variant.name, status="ok", detail="; ".join(str(part) for part in parts if part))
