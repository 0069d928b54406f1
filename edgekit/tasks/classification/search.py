"""Searches for the pruning that meets a limit on the loss of accuracy, or on latency."""

import statistics
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from torch import nn

from edgekit.bundle.manifest import Compression, Outcome
from edgekit.core.progress import say
from edgekit.core.settings import Goal
from edgekit.methods.pattern.method import PatternPruning
from edgekit.methods.pattern.sharing import Sharing, measure_sensitivities
from edgekit.training.images import Trainer
from edgekit.training.trials import Timing, Trials

# At each strength, the kernels that are left take this share of the time that they took at the one before.
STEP = 0.75
STRONGEST = 10
MOST_TRAININGS = STRONGEST.bit_length()
# Latency costs no training to try, so it gets finer steps.
STEPS_FOR_LATENCY = 4
# A layer's time is measured with these shares of its kernels.
TIMED_SHARES = (0.6, 0.1)
# However its time was measured, a multiply-add costs a layer at least this share of the median.
LEAST_OF_USUAL_COST = 0.3
SENSITIVITY_IMAGES = 64


class Trained(NamedTuple):
    strength: float
    model: nn.Module
    compression: Compression
    drop: float


@dataclass(frozen=True)
class Search:
    """Whatever is measured goes into the checkpoints, so that a resumed search takes the same turns.

    Pruning starts from `dense`, and accuracy is compared with that of `baseline`.
    """

    dense: nn.Module
    baseline: nn.Module
    pruning: PatternPruning
    trainer: Trainer
    trials: Trials
    goal: Goal
    _tried: list[dict[str, float]] = field(default_factory=list)

    def run(self) -> tuple[nn.Module, Compression, Outcome]:
        result, timing = self._within_drop() if self.goal.target_ms is None else self._within_time(self.goal.target_ms)
        is_fast_enough = self.goal.target_ms is None or timing.ms <= self.goal.target_ms
        outcome = Outcome(
            **self.goal.model_dump(),
            is_met=is_fast_enough and self._is_accurate_enough(result),
            drop=result.drop,
            device=timing.device,
            median_ms=timing.ms,
            dense_ms=timing.dense_ms,
            tried=self._tried,
        )
        return result.model, result.compression, outcome

    def _is_accurate_enough(self, result: Trained) -> bool:
        return self.goal.max_drop is None or result.drop <= self.goal.max_drop

    def _within_drop(self) -> tuple[Trained, Timing]:
        low, high, passing, failing = 0, STRONGEST, None, None
        while low <= high:
            result = self._train(middle := (low + high) // 2)
            if self._is_accurate_enough(result):
                low, passing = middle + 1, result
            else:
                high, failing = middle - 1, result if failing is None or result.drop < failing.drop else failing
        nearest = passing or failing
        assert nearest
        return nearest, self._time_trained(nearest)

    def _within_time(self, target_ms: float) -> tuple[Trained, Timing]:
        low, high = 0, STRONGEST * STEPS_FOR_LATENCY
        while low < high:
            strength = (middle := (low + high) // 2) / STEPS_FOR_LATENCY
            timing = self._time(f"strength {strength:g} untrained", self._projected(self._budgets(strength)))
            low, high = (low, middle) if timing.ms <= target_ms else (middle + 1, high)
        strength = low / STEPS_FOR_LATENCY
        # Training moves the zeros a little, and no two measurements are the same.
        while (timing := self._time_trained(result := self._train(strength))).ms > target_ms and strength < STRONGEST:
            strength = min(STRONGEST, strength + 1)
        return result, timing

    def _train(self, strength: float) -> Trained:
        title, budgets, before = f"strength {strength:g}", self._budgets(strength), self._dense_top1
        say(f"trying {title} of {STRONGEST}")
        with self.trainer.checkpoints.section(title):
            model, compression = self.pruning.compress(self.dense, self.trainer, budgets)
        # Rounded, as one image in a hundred must count as exactly a point.
        drop = round(100 * (before - self.trainer.validate(model, title).top1), 4)
        self._tried.append({"strength": strength, "whole_model_rate": compression.whole_model_rate, "drop": drop})
        return Trained(strength, model, compression, drop)

    def _time_trained(self, result: Trained) -> Timing:
        return self._time(f"strength {result.strength:g}", result.model)

    def _time(self, title: str, model: nn.Module) -> Timing:
        timing = Timing(*self.trainer.checkpoints.remembered(f"{title} ms", lambda: tuple(self.trials.time(model))))
        say(f"{title}: {timing.ms:.3g} ms on {timing.device}, against {timing.dense_ms:.3g} ms dense")
        return timing

    def _budgets(self, strength: float) -> dict[str, int]:
        return self._sharing.budgets(STEP**strength)

    def _projected(self, budgets: dict[str, int]) -> nn.Module:
        return self.pruning.projected(self.dense, budgets)

    @cached_property
    def _dense_top1(self) -> float:
        return self.trainer.validate(self.baseline, "dense model").top1

    @cached_property
    def _sharing(self) -> Sharing:
        weights, shapes = self.pruning.weights_of(self.dense), self.pruning.shape_masks(self.dense)
        sensitivities = self.trainer.checkpoints.remembered(
            "sensitivity",
            lambda: measure_sensitivities(
                self.dense, [*weights], shapes, *self.trainer.calibration(SENSITIVITY_IMAGES), self.pruning.block
            ),
        )
        return Sharing(weights, shapes, sensitivities, self._kernel_ms(), self.pruning.block)

    def _kernel_ms(self) -> dict[str, float]:
        kernels, work = self.pruning.choice.kernels, self.pruning.choice.multiply_adds_of_kernel
        budgets = [{name: max(1, int(share * count)) for name, count in kernels.items()} for share in TIMED_SHARES]
        more, fewer = (
            self._time(f"{share:.0%} of the kernels", self._projected(kept)).layers
            for share, kept in zip(TIMED_SHARES, budgets, strict=True)
        )
        costs = {
            name: (more.get(name, 0) - fewer.get(name, 0)) / max(1, budgets[0][name] - budgets[1][name]) / work[name]
            for name in kernels
        }
        usual = statistics.median([cost for cost in costs.values() if cost > 0] or [1])
        return {name: max(cost, LEAST_OF_USUAL_COST * usual) * work[name] for name, cost in costs.items()}
