"""The kinds of model. Each is a folder, and a line here."""

from typing import TYPE_CHECKING

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import printable
from edgekit.tasks.captioning.task import Captioning
from edgekit.tasks.classification.task import Classification
from edgekit.tasks.generic.task import AnyModel
from edgekit.tasks.mixture.task import Mixtures
from edgekit.tasks.puppet.task import Puppets
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job

TASKS: list[Task] = [Captioning(), Mixtures(), Puppets(), AnyModel(), Classification()]


def task_for(job: "Job") -> Task:
    return next(task for task in TASKS if task.takes(job))


def task_of(manifest: Manifest) -> Task:
    return next(task for task in TASKS if task.owns(manifest))


def format_bundle(bundle: Bundle) -> str:
    return f"bundle: {printable(str(bundle.folder))}\n{task_of(bundle.manifest).summary(bundle)}"
