"""What the commands ask of a kind of model. Only `compress` and `cut` may load torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import first_flag
from edgekit.deployment.bench.model_under_test import ModelUnderTest, no_points
from edgekit.tasks.predictions import Predictor, RunOptions
from edgekit.tasks.scores import Evaluation
from edgekit.tasks.summaries import format_pruned, format_scores

if TYPE_CHECKING:
    from edgekit.training.job import Job


class Task(ABC):
    @abstractmethod
    def takes(self, job: "Job") -> bool:
        """Asked only if no task before it in the table takes the job."""

    @abstractmethod
    def compress(self, job: "Job") -> Bundle: ...

    @abstractmethod
    def owns(self, manifest: Manifest) -> bool:
        """Asked only if no task before it in the table owns the bundle."""

    @abstractmethod
    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation: ...

    @abstractmethod
    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor: ...

    def with_hints(self, hints: Mapping[str, Any]) -> Self:
        """`hints` are a user's arguments that say how to read the model's outputs."""
        if hints:
            raise EdgekitError(f"{first_flag(hints)} does not apply to this bundle, whose outputs edgekit knows")
        return self

    def summary(self, bundle: Bundle) -> str:
        evaluation = Evaluation.stored_in(bundle.manifest)
        return format_pruned(bundle, self.format_scores(evaluation) if evaluation else "")

    def format_scores(self, evaluation: Evaluation) -> str:
        return format_scores(evaluation)

    def under_test(self, bundle: Bundle) -> ModelUnderTest:
        return ModelUnderTest(bundle)

    def cut(self, bundle: Bundle, point: str | None, max_flops: float | None, destination: Path) -> Bundle:
        """Writes one of a bundle's several networks as a bundle of its own."""
        raise no_points(bundle)
