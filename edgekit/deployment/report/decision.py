"""What to ship: the fastest option that is accurate enough, or a plainer one that is about as fast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from edgekit.bundle.metrics import Metric
from edgekit.core.errors import printable
from edgekit.deployment.report.options import Option, are_of_one_model, metric_of, options_of
from edgekit.deployment.report.schema import Report

# A smaller gain is not worth another library in an app, or a loss of accuracy.
LEAST_GAIN = 1.05
# A file must be this many times smaller for its size alone to be worth a mention.
LEAST_SIZE_GAIN = 1.5


@dataclass(frozen=True)
class Decision:
    """For reports of one device. `max_drop` is counted from the best score among them."""

    reports: Sequence[Report]
    metric: Metric | None
    max_drop: float
    options: list[Option]

    def loss(self, option: Option) -> float | None:
        if self.metric is None or option.score is None:
            return None
        scored = [of for of in self.options if of.score is not None]
        if not self.metric.has_direction:
            scored = [of for of in scored if of.kind == "dense"] or scored
        return self.metric.loss(max(of.score or 0 for of in scored), option.score)

    @property
    def acceptable(self) -> list[Option]:
        """With no scores at all, every option is."""
        scored = [(option, loss) for option in self.options if (loss := self.loss(option)) is not None]
        return [option for option, loss in scored if loss <= self.max_drop] if scored else self.options

    @property
    def why_none(self) -> str | None:
        if not self.options or any(report.device.emulated for report in self.reports):
            return "these times are not those of real hardware"
        if self.metric and self.metric.exact and not are_of_one_model(self.reports):
            return f"these are different models, and each one's {self.metric.title} is only against its own dense file"
        return None

    @cached_property
    def choice(self) -> Option | None:
        if self.why_none:
            return None
        fastest, *_ = acceptable = self.acceptable
        as_fast = [option for option in acceptable if not _is_clearly_faster(fastest, option)]
        return min(as_fast, key=lambda of: (not of.engine.runs_original, of.needs_edgekit, of.uses_delegate))

    def text(self) -> str:
        if (choice := self.choice) is None:
            return f"No file is recommended, since {self.why_none}."
        parts = [
            self._headline(choice),
            self._gain(choice),
            self._accuracy(choice),
            _which_network(choice),
            self._passed_over(choice),
        ]
        return printable(" ".join(filter(None, parts)))

    def _name(self, option: Option) -> str:
        bundle = f" of {option.report.bundle.name}" * (len(self.reports) > 1)
        return "your file" + bundle if option.is_the_users_file else option.engine.file + bundle

    def _headline(self, choice: Option) -> str:
        engine = choice.engine
        runtime = "edgekit's delegate" if choice.uses_delegate else "MNN" if "mnn" in engine.name else "stock LiteRT"
        how = " on the GPU" * bool(engine.gpu) + f" in {engine.precision}" * engine.precision.startswith("fp16")
        if choice.needs_edgekit:
            end = "." if choice.uses_delegate else "; it needs no delegate."
            return f"Ship {self._name(choice)} with {runtime}{how}{end}"
        file = self._name(choice) if choice.is_the_users_file else f"the {choice.kind} file, {self._name(choice)},"
        return f"Ship {file} with {runtime}{how}; edgekit adds nothing here."

    def _gain(self, choice: Option) -> str:
        plain = [option for option in (*self.acceptable, *self.options) if not option.needs_edgekit]
        if not (choice.needs_edgekit and plain):
            return f"It takes {_ms(choice)}."
        return (
            f"It takes {_ms(choice)}, which is {plain[0].ms / choice.ms:.2f} times as fast as the best without"
            f" edgekit, {self._name(plain[0])} in {plain[0].engine.name}."
        )

    def _accuracy(self, choice: Option) -> str:
        if self.metric is None or (loss := self.loss(choice)) is None:
            are_alike = len({(option.is_compressed, option.engine.precision) for option in self.options}) == 1
            are_alike &= are_of_one_model(self.reports)
            return "" if are_alike else "No accuracy was measured, so check that before you ship it."
        worse, same = "below the best", "the best that was measured"
        if not self.metric.has_direction:
            worse, same = "from the dense model's", "which is the dense model's"
        against = f"{self.metric.loss_text(loss)} {worse}" if loss else same
        return f"Its {self.metric.title} is {self.metric.text(choice.score)}, {against}."

    def _passed_over(self, choice: Option) -> str:
        fastest = self.options[0]
        if fastest not in self.acceptable and _is_clearly_faster(fastest, choice):
            loss = self.loss(fastest)
            flaw = "has no score"
            if self.metric and loss is not None:
                flaw = f"loses {self.metric.loss_text(loss)}, and 'edgekit report --max-drop' allows {self.max_drop:g}"
            return f"{self._name(fastest)} in {fastest.engine.name} takes only {_ms(fastest)}, but {flaw}."
        sizes = [(option.file_bytes, option) for option in self.acceptable if option.file_bytes]
        if choice.needs_edgekit or not (choice.file_bytes and sizes):
            return ""
        size, smallest = min(sizes, key=lambda pair: pair[0])
        gain = choice.file_bytes / size
        return f"If size matters more, {self._name(smallest)} is {gain:.1f} times smaller." * (gain >= LEAST_SIZE_GAIN)


def _ms(option: Option) -> str:
    return f"{option.ms:.3g} ms" if option.ms < 100 else f"{option.ms:.0f} ms"


def _which_network(choice: Option) -> str:
    """Of several in the file."""
    report = choice.report
    if choice.is_compressed and report.bundle.point:
        fitting = report.budget and report.budget.point
        if fitting and report.budget and report.budget.is_int8:
            fitting += " in int8"
        other = f", or {fitting} for your budget" if fitting and fitting != report.bundle.point else ""
        return f"These figures are the point {report.bundle.point}'s: cut it out with 'edgekit export --point'{other}."
    if choice.is_compressed and report.levels:
        return "That score is over all levels, and that time is the middle level's with its kernels cached."
    return ""


def _is_clearly_faster(option: Option, other: Option) -> bool:
    return other.ms >= LEAST_GAIN * option.ms and option.speedup_over(other).is_measurable


def decide(reports: Sequence[Report], max_drop: float | None = None) -> Decision:
    metric = metric_of(reports)
    usual = metric.usual_loss if metric else 0
    return Decision(reports, metric, usual if max_drop is None else max_drop, options_of(reports, metric))
