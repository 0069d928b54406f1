"""An exported float graph in PyTorch, with a hand on each of its activations."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgekit.export.int8 import Array, serialised
from edgekit.methods.counting import multiply_adds
from edgekit.models.layout import store_weights_as, to_channel_first
from edgekit.models.onnx.ops.table import as_tensor
from edgekit.models.tensors import is_image
from edgekit.models.tflite.reader import read_tflite
from edgekit.models.tflite.writer import node_name, value_name
from edgekit.training.output_errors import float_outputs

# A batch has so many samples, or as few as have so many multiply-adds.
LARGEST_BATCH, BATCH_WORK = 8, 4 * 10**9

# From a tensor's number in the graph and its value to the value that later ops get.
Change = Callable[[int, Tensor], Tensor]


class Simulation:
    """`layers` has those with weights, by the number of the tensor that each one's op writes."""

    def __init__(self, model: Any, sample: Sequence[Array]) -> None:
        self.module, example = read_tflite(serialised(model), sample)
        store_weights_as(self.module.requires_grad_(False), torch.channels_last)
        numbers = range(len(model.subgraphs[0].tensors))
        self._numbers = {value_name(number): number for number in numbers}
        paths = {node.name: node.layer for node in self.module.onnx_graph.nodes if node.layer}
        self.layers: dict[int, nn.Module] = {
            number: self.module.get_submodule(paths[node_name(number)])
            for number in numbers
            if node_name(number) in paths
        }
        self.work, fixed = max(1, multiply_adds(self.module, example)), self.module.fixed_batch
        takes_batches = fixed and not fixed.is_looped and len(fixed.inputs) == len(sample)
        self.batch_size = max(1, min(LARGEST_BATCH, BATCH_WORK // self.work)) if takes_batches else 1

    def batches(self, samples: Sequence[Sequence[Array]]) -> Iterator[list[Tensor]]:
        for start in range(0, len(samples), self.batch_size):
            parts = zip(*samples[start : start + self.batch_size], strict=True)
            tensors = (
                to_channel_first(as_tensor(np.concatenate(of) if len(of) > 1 else of[0], self.module.like))
                for of in parts
            )
            yield [of.contiguous(memory_format=torch.channels_last) if is_image(of) else of for of in tensors]

    def run(self, inputs: Sequence[Tensor], change: Change) -> list[Tensor]:
        """Gives the float outputs."""
        module, values = self.module, self.module.values_for(inputs)
        for place, node in enumerate(module.onnx_graph.nodes):
            module.run_node(node, values)
            if (name := node.outputs[0]) in self._numbers and values[name].is_floating_point():
                values[name] = change(self._numbers[name], values[name])
            module.forget_after(place, values)
        return float_outputs([module.read(name, values) for name in module.output_names])
