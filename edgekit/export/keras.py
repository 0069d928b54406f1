"""Keras and SavedModel to TFLite. TensorFlow gets a process of its own, as it has its own copy of LiteRT's symbols."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.bundle.samples import fixed_shape, random_input
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.quiet import VERBOSE

_FAILED = "edgekit: "


def convert_tensorflow(source: Path, tflite: Path, size: tuple[int, int], trust_pickle: bool) -> None:
    """`size` is for images whose sides the model leaves open."""
    if importlib.util.find_spec("tensorflow") is None:
        raise EdgekitError(f"reading {source} needs TensorFlow: install edgekit with its extra 'tensorflow'")
    arguments = json.dumps([str(source), str(tflite), size, trust_pickle])
    result = subprocess.run(
        [sys.executable, "-P", "-m", __name__, arguments],
        stdout=subprocess.PIPE,
        stderr=None if VERBOSE.is_set() else subprocess.DEVNULL,
        env=os.environ | {"KERAS_BACKEND": "tensorflow"},
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        _, found, cause = result.stdout.rpartition(_FAILED)
        raise EdgekitError(cause.strip() if found else f"TensorFlow stopped while converting {source}; -v shows why")


def _convert(source: str, tflite: str, size: list[int], trust_pickle: bool) -> None:
    import keras  # noqa: PLC0415
    import tensorflow as tf  # noqa: PLC0415
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: PLC0415

    if Path(source).is_dir():
        model = tf.saved_model.load(source)
        signature = model.signatures["serving_default"]
        wanted = dict(sorted(signature.structured_input_signature[1].items()))

        def call(*inputs: Any) -> Any:
            return signature(**dict(zip(wanted, inputs, strict=True)))
    else:
        model = keras.saving.load_model(source, compile=False, safe_mode=not trust_pickle)
        wanted = {tensor.name: tensor for tensor in model.inputs}

        def call(*inputs: Any) -> Any:
            return model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)

    # An open batch size would leave ops that work out shapes at run time, which the delegate declines.
    specs = [
        tf.TensorSpec(fixed_shape(name, list(of.shape), [1, *size, 0]), of.dtype, name) for name, of in wanted.items()
    ]
    function = tf.function(call).get_concrete_function(*specs)
    # Keras 3's variables would otherwise stay variables, which nothing fills in the file.
    frozen = convert_variables_to_constants_v2(function)
    content = tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert()
    inputs = {spec.name: random_input(spec.shape, spec.dtype.as_numpy_dtype) for spec in specs}
    runner = tf.lite.Interpreter(model_content=content)
    runner.allocate_tensors()
    for details in runner.get_input_details():
        runner.set_tensor(details["index"], inputs[details["name"].removeprefix("serving_default_").partition(":")[0]])
    runner.invoke()
    found = [runner.get_tensor(details["index"]) for details in runner.get_output_details()]
    for output, expected in zip(found, tf.nest.flatten(function(*map(tf.constant, inputs.values()))), strict=True):
        if (error := relative_error(output, np.asarray(expected))) > FP32_TOLERANCE:
            raise ValueError(f"in TFLite it differs by {error:.1e} of the largest output")
    Path(tflite).write_bytes(content)


if __name__ == "__main__":
    try:
        with explained(f"cannot convert {json.loads(sys.argv[1])[0]}"):
            _convert(*json.loads(sys.argv[1]))
    except EdgekitError as failure:
        print(f"{_FAILED}{failure}")
        sys.exit(1)
