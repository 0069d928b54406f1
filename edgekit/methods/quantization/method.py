"""Improves on plain quantisation. Each step is kept only if it brings the file nearer to the float one in LiteRT."""

import copy
import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import torch

from edgekit.bundle.litert import LiteModel
from edgekit.export.int8 import Array, CalibratedModel, FloatLayers, Quantiser, Ranges, Sample, arrays_of, read_model
from edgekit.methods.quantization.floats import last_ops, noisiest_ops
from edgekit.methods.quantization.ranges import narrowed_ranges
from edgekit.methods.quantization.saturation import without_saturation
from edgekit.methods.quantization.simulation import Simulation
from edgekit.methods.quantization.training import train_quantised
from edgekit.methods.quantization.weights import rounded_weights, store_layer
from edgekit.training.memory import reusing_memory
from edgekit.training.output_errors import errors_by_channel, total_error

MOST_SAMPLES, BRIEF_SAMPLES, MOST_BYTES = 512, 64, 1 << 29
HISTOGRAM_SAMPLES, HISTOGRAM_WORK = 64, 10**11
# So many samples judge the steps, and do not train.
JUDGING_SAMPLES, JUDGING_SHARE = 32, 0.25
# Relative to the outputs. Ranges are narrowed above the first, and costlier steps are taken above the second.
GOOD_ERROR, FAIR_ERROR = 0.02, 0.05
# Ops in float cost time, so they must leave at most this much of the error.
LEFT_BY_FLOATS = 0.8


def sample_count(sample: Sample) -> int:
    return max(2, min(MOST_SAMPLES, MOST_BYTES // max(1, sum(array.nbytes for array in arrays_of(sample)))))


class CarefulQuantiser(Quantiser):
    """It remembers its results, so that a search's trial is the very file that ships."""

    def __init__(self, samples: Sequence[Sample], float_layers: FloatLayers | None = None) -> None:
        super().__init__(samples, float_layers)
        self._results: dict[bytes, bytes] = {}

    def briefer(self) -> Self:
        other = copy.copy(self)
        other.samples = self.samples[:BRIEF_SAMPLES]
        return other

    def __call__(self, float_model: bytes) -> Any:
        if (key := hashlib.sha256(float_model).digest()) not in self._results:
            with torch.random.fork_rng([]), torch.enable_grad(), reusing_memory():
                torch.manual_seed(0)
                self._results[key] = _Steps(float_model, self.samples, self.float_layers).run()
        return read_model(self._results[key])


class _Steps:
    def __init__(self, float_model: bytes, samples: Sequence[Sequence[Array]], layers: FloatLayers | None) -> None:
        count = max(1, min(JUDGING_SAMPLES, int(JUDGING_SHARE * len(samples))))
        self._training, self._judging = samples[:-count], samples[-count:]
        self._source, self._exact = CalibratedModel(float_model, samples, layers), self._outputs(float_model)
        self._ranges: Ranges = self._source.ranges
        self._floats: Collection[int] = self._source.floats
        self._best = self._source.quantised()
        self._error = self._error_of(self._best.content)

    def run(self) -> bytes:
        model = self._source.model
        if self._error > GOOD_ERROR and (last := last_ops(model).difference(self._floats)):
            self._try(self._ranges, {*self._floats, *last}, LEFT_BY_FLOATS)
        if self._error > GOOD_ERROR and (ranges := without_saturation(model, self._ranges)) != self._ranges:
            self._try(ranges, self._floats)
        simulation = None
        if self._error > GOOD_ERROR and self._training:
            # With an op that PyTorch cannot follow, the steps so far stand.
            with suppress(ValueError, RuntimeError):
                simulation = Simulation(model, self._training[0])
        if simulation:
            self._with_gradients(simulation)
        return self._best.content

    def _with_gradients(self, simulation: Simulation) -> None:
        model, count = self._source.model, max(2, min(HISTOGRAM_SAMPLES, HISTOGRAM_WORK // simulation.work))
        # The top score is a rare value.
        ranges, noises = narrowed_ranges(
            simulation, self._ranges, self._training[:count], [*model.subgraphs[0].outputs]
        )
        self._try(ranges, self._floats)
        rounded = self._round_weights(simulation, count) if self._error > GOOD_ERROR else {}
        if self._error > FAIR_ERROR and (noisiest := noisiest_ops(model, noises, self._floats)):
            self._try(self._ranges, {*self._floats, *noisiest}, LEFT_BY_FLOATS)
        if self._error > FAIR_ERROR:
            train_quantised(model, simulation, self._best.grids, self._training, rounded)
            self._try(self._ranges, self._floats)

    def _round_weights(self, simulation: Simulation, count: int) -> dict[int, torch.Tensor]:
        """Returns those that stay in the model."""
        model, before = self._source.model, self._error
        layers: dict[int, Any] = {number: of for number, of in simulation.layers.items() if number in self._best.grids}
        rounded = rounded_weights(simulation, layers, self._training[:count])
        for number, weight in rounded.items():
            store_layer(model, number, weight)
        self._try(self._ranges, self._floats)
        if self._error < before:
            return rounded
        for number in rounded:
            store_layer(model, number, layers[number].weight)
        return {}

    def _try(self, ranges: Ranges, floats: Collection[int], most_left: float = 1) -> None:
        quantised = self._source.quantised(ranges, floats)
        if (error := self._error_of(quantised.content)) < most_left * self._error:
            self._best, self._error, self._ranges, self._floats = quantised, error, ranges, floats

    def _outputs(self, content: bytes) -> list[list[Array]]:
        model = LiteModel(content)
        return [model.each_output(*sample) for sample in self._judging]

    def _error_of(self, content: bytes) -> float:
        found, exact = (
            [torch.from_numpy(_joined(of_output)) for of_output in zip(*outputs, strict=True)]
            for outputs in (self._outputs(content), self._exact)
        )
        return float(total_error(errors_by_channel, found, exact).sqrt())


def _joined(outputs: Sequence[Array]) -> Array:
    """As a batch. A detector's list of finds may have another length each time."""
    is_batch = len({output.shape for output in outputs}) == 1 and outputs[0].ndim
    return np.concatenate(outputs if is_batch else [output.ravel() for output in outputs])
