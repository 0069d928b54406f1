"""Searches for the compression that meets a limit on the loss of accuracy, or on latency.

Each method gets one brief trial. Losses are taken to add up, and to grow with the square of the logarithm of the
speed-up, which gives the best mix of methods. At most two full trainings then find its strength.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import nn

from edgekit.bundle.manifest import Compression, Outcome
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import LEAST_INPUT_SCALE, CompressSettings, Goal, first_flag
from edgekit.methods.stages import Stages
from edgekit.models.tensors import Inputs
from edgekit.tasks.scores import Drop
from edgekit.training.loop import PatternLoop
from edgekit.training.trials import Timing

# From the speed-up that a method should give to its setting.
SETTINGS: dict[str, Callable[[float], float]] = {
    "speed_up": lambda gain: gain,
    "channels": lambda gain: 1 - 1 / gain,
    "input_scale": lambda gain: max(LEAST_INPUT_SCALE, gain**-0.5),
}
_OF_METHOD = {"pattern": "speed_up", "channel": "channels"}
# A brief trial aims at this speed-up, in this share of a training's steps.
BRIEF_GAIN, BRIEF_SHARE = 2.0, 1 / 8
MOST_TRAININGS = 2 + len(SETTINGS) * BRIEF_SHARE
# What a full training leaves of a brief one's loss, and the share of the allowed loss to aim at.
LEFT_BY_TRAINING, AIM = 0.4, 0.8
# Smaller losses are noise: by themselves, and beside the allowed one.
LEAST_DROP, LEAST_OF_ALLOWED = 0.1, 0.25
# A method with less of the mix is not worth a stage.
LEAST_OF_MIX = 0.2
# A strength is the logarithm of a speed-up.
WEAKEST, STRONGEST_FIRST, STRONGEST = math.log(1.1), math.log(6), math.log(16)
# The second training is within these multiples of the first's strength, and is left out if it would be as near as that.
LEAST_STEP, LARGEST_STEP, CLOSE = 0.5, 1.5, 1.1
# Bounds on a measured strength, relative to the one that was aimed at.
LEAST_YIELD, MOST_YIELD = 0.2, 1.5
UNTRAINED_TRIALS, TIME_MARGIN = 2, 0.05
# The unit of the strengths in a manifest.
RECORDED_UNIT = -math.log(0.75)


class Candidate(NamedTuple):
    settings: CompressSettings
    model: nn.Module
    compression: Compression
    timing: Timing
    drop: Drop


def usable_methods(dense: nn.Module, example: Inputs, settings: CompressSettings) -> list[str]:
    """By the names of their settings. `--method` allows only one."""
    names = [_OF_METHOD[settings.method]] if "method" in settings.model_fields_set else list(SETTINGS)
    problems = {}
    for name in names:
        try:
            Stages(dense, example, _with_gains(settings, {name: BRIEF_GAIN}))
        except EdgekitError as error:
            problems[name] = error
    if len(problems) == len(names):
        raise problems[names[0]]
    return [name for name in names if name not in problems]


def _with_gains(settings: CompressSettings, gains: Mapping[str, float]) -> CompressSettings:
    method = "channel" if "channels" in gains and "speed_up" not in gains else "pattern"
    values = {name: round(SETTINGS[name](gain), 3) for name, gain in gains.items()}
    return settings.model_copy(update={"method": method, **values})


@dataclass
class Search:
    """Whatever is measured goes into the checkpoints, so that a resumed search takes the same turns.

    Compression starts from `dense`. `measure` gives a model's time, and its loss against `baseline`, from its files.
    It may quantise with less care if its second argument says that the trial is brief.
    """

    dense: nn.Module
    baseline: nn.Module
    methods: list[str]
    trainer: PatternLoop
    measure: Callable[[nn.Module, bool], tuple[Timing, Drop]]
    goal: Goal
    _candidates: list[Candidate] = field(default_factory=list)
    _tried: list[dict[str, float]] = field(default_factory=list)
    _yields: dict[str, float] = field(default_factory=dict)
    _mix: dict[str, float] = field(default_factory=dict)

    def run(self) -> tuple[Candidate, Outcome]:
        plain = self._try({}, self.trainer)
        if self.goal.target_ms is None:
            assert self.goal.max_drop is not None
            self._within_drop(plain, self.goal.max_drop)
        elif plain.timing.ms > self.goal.target_ms:
            self._within_time(plain, self.goal.target_ms)
        if (best := self._best()) is plain:
            say("warning: the dense model is the best choice for this target, so nothing is pruned")
        outcome = Outcome(
            **self.goal.model_dump(),
            is_met=not any(self._excess(best)),
            metric=best.drop.metric,
            drop=best.drop.value,
            device=best.timing.device,
            median_ms=best.timing.ms,
            dense_ms=best.timing.dense_ms,
            tried=self._tried,
        )
        return best, outcome

    def _excess(self, of: Candidate) -> tuple[float, float]:
        limits = ((of.timing.ms, self.goal.target_ms), (of.drop.value, self.goal.max_drop))
        time, drop = (0 if limit is None else max(0, value - limit) for value, limit in limits)
        return time, drop

    def _best(self) -> Candidate:
        if (limit := self.goal.target_ms) is None:
            return min(self._candidates, key=lambda of: (self._excess(of), of.timing.ms))
        if (fastest := min(of.timing.ms for of in self._candidates)) > limit:
            limit = (1 + TIME_MARGIN) * fastest
        return min((of for of in self._candidates if of.timing.ms <= limit), key=lambda of: of.drop.value)

    def _within_drop(self, plain: Candidate, max_drop: float) -> None:
        allowed = AIM * max(LEAST_DROP, max_drop - plain.drop.value)
        strength = _within((allowed / (LEFT_BY_TRAINING * self._find_mix(plain))) ** 0.5, WEAKEST, STRONGEST_FIRST)
        first = self._try(self._gains(strength), self.trainer)
        lost = max(LEAST_OF_ALLOWED * allowed, first.drop.value - plain.drop.value)
        second = _within(strength * _within((allowed / lost) ** 0.5, LEAST_STEP, LARGEST_STEP), WEAKEST, STRONGEST)
        if second < strength if any(self._excess(first)) else second > CLOSE * strength:
            self._try(self._gains(second), self.trainer)

    def _within_time(self, plain: Candidate, target_ms: float) -> None:
        def corrected(strength: float, found: Candidate) -> float:
            return _within(strength + math.log(found.timing.ms / target_ms) + TIME_MARGIN, WEAKEST, STRONGEST)

        self._find_mix(plain)
        strength = corrected(0, plain)
        # Latency needs no training to try.
        for _ in range(UNTRAINED_TRIALS):
            if strength == STRONGEST:
                break
            better = corrected(strength, self._try(self._gains(strength), self.trainer.with_epochs(0)))
            strength, is_close = better, abs(better - strength) < TIME_MARGIN
            if is_close:
                break
        first = self._try(self._gains(strength), self.trainer)
        if first.timing.ms > target_ms and strength < STRONGEST:
            self._try(self._gains(corrected(strength, first)), self.trainer)

    def _find_mix(self, plain: Candidate) -> float:
        """Returns its loss after brief training, at a strength of 1."""
        trials = {name: self._try({name: BRIEF_GAIN}, self.trainer.briefer(BRIEF_SHARE)) for name in self.methods}
        drops = {name: trial.drop.value - plain.drop.value for name, trial in trials.items()}
        least, gains = max(LEAST_DROP, LEAST_OF_ALLOWED * (self.goal.max_drop or 0)), {}
        for name, trial in trials.items():
            measured = math.log(plain.timing.ms / trial.timing.ms) / math.log(BRIEF_GAIN)
            self._yields[name] = _within(measured, LEAST_YIELD, MOST_YIELD)
            gains[name] = (self._yields[name] * math.log(BRIEF_GAIN)) ** 2 / max(least, drops[name])
        gains = {name: gain for name, gain in gains.items() if gain >= LEAST_OF_MIX * sum(gains.values())}
        self._mix = {name: gain / sum(gains.values()) for name, gain in gains.items()}
        return 1 / sum(gains.values())

    def _gains(self, strength: float) -> dict[str, float]:
        return {name: math.exp(min(STRONGEST, strength * of / self._yields[name])) for name, of in self._mix.items()}

    def _try(self, gains: Mapping[str, float], trainer: PatternLoop) -> Candidate:
        settings, checkpoints = _with_gains(self.trainer.settings, gains), trainer.checkpoints
        values = {name: getattr(settings, name) for name in gains}
        steps = trainer.settings.epochs * trainer.steps_per_epoch * bool(gains)
        flags = " ".join(f"{first_flag([name])} {value:g}" for name, value in values.items())
        say(f"trying {flags} for {steps} steps" if gains else "trying the dense model")
        with checkpoints.section(f"{'int8 ' * settings.for_int8}trial {len(self._tried)}"):
            stages = Stages(self.dense, trainer.calibration(1), settings)
            model, compression = stages.compress(self.dense if gains else self.baseline, trainer)
            measured = checkpoints.remembered(
                "measures", lambda: [*map(tuple, self.measure(model, trainer is not self.trainer))]
            )
        timing, drop = Timing(*measured[0]), Drop(*measured[1])
        say(f"it loses {drop}, and takes {timing.ms:.3g} ms on {timing.device} against {timing.dense_ms:.3g} ms dense")
        strength, rate = sum(map(math.log, gains.values())) / RECORDED_UNIT, compression.whole_model_rate
        found = {"strength": strength, "whole_model_rate": rate, "drop": drop.value, "median_ms": timing.ms}
        self._tried.append(found | values | {"steps": steps})
        candidate = Candidate(settings, model, compression, timing, drop)
        if trainer.settings.epochs or not self.trainer.settings.epochs:
            self._candidates.append(candidate)
        return candidate


def _within(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))
