"""Small modules and shorthands for the tests of exporting."""

from torch import nn

from edgekit.export.files import DENSE_NAMES, export_and_verify, write_tflite_files
from edgekit.models.tensors import to_channel_last


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Branches(nn.ModuleList):
    def forward(self, given):
        return tuple(branch(given) for branch in self)


def write_tflite(model, channel_last, path):
    write_tflite_files(model, channel_last, path.parent, DENSE_NAMES._replace(tflite=path.name), None)


def exported(model, folder, *inputs):
    """Writes dense.tflite and dense.onnx, and returns their outputs."""
    outputs = export_and_verify(model, tuple(to_channel_last(one).numpy() for one in inputs), folder, DENSE_NAMES)
    return {name: outputs[name] for name in (DENSE_NAMES.tflite, DENSE_NAMES.onnx)}
