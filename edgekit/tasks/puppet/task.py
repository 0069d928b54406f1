from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array
from edgekit.bundle.manifest import LevelRecord, Manifest, PuppetRecord
from edgekit.bundle.overlap import check_not_the_source
from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.model_under_test import ModelUnderTest
from edgekit.tasks.classification.running import labeller, plain_scorer
from edgekit.tasks.classification.scoring import evaluate, open_models
from edgekit.tasks.predictions import Predictor, RunOptions
from edgekit.tasks.puppet.measuring import PuppetUnderTest
from edgekit.tasks.puppet.running import PuppetModel
from edgekit.tasks.puppet.summary import format_puppet
from edgekit.tasks.scores import Evaluation, models_of
from edgekit.tasks.task import Task

if TYPE_CHECKING:
    from edgekit.training.job import Job


class Puppets(Task):
    """Also the bundle of one level that was baked into an ordinary CNN."""

    def takes(self, job: "Job") -> bool:
        return job.settings.method == "puppet"

    def compress(self, job: "Job") -> Bundle:
        from edgekit.tasks.puppet.compress import compress_puppet

        return compress_puppet(job)

    def owns(self, manifest: Manifest) -> bool:
        return bool(manifest.puppet or manifest.level)

    def evaluate(self, bundle: Bundle, data: Path) -> Evaluation:
        paths = models_of(bundle)
        generating = {"compressed": PuppetModel(paths.pop("compressed"))} if bundle.manifest.puppet else {}
        return evaluate({**open_models(paths), **generating}, bundle.manifest, data)

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        if (puppet := bundle.manifest.puppet) is None:
            options.refuse_others(bundle)
            return labeller(bundle.manifest, plain_scorer(options.file), options.top)
        options.refuse_others(bundle, "point")
        forced = None if options.point is None else _find_level(puppet, options.point).id
        model = PuppetModel(options.file)

        def with_level(image: Array) -> tuple[Array, dict[str, Any]]:
            complexity, own = model.judge(image)
            return model.at(forced or own)(image), {"level": forced or own, "complexity": complexity}

        return labeller(bundle.manifest, with_level, options.top)

    def summary(self, bundle: Bundle) -> str:
        return format_puppet(bundle)

    def under_test(self, bundle: Bundle) -> ModelUnderTest:
        puppet = bundle.manifest.puppet
        return PuppetUnderTest(bundle, puppet) if puppet else ModelUnderTest(bundle)

    def cut(self, bundle: Bundle, point: str | None, max_flops: float | None, destination: Path) -> Bundle:
        from edgekit.tasks.puppet.bundles import export_level

        if (puppet := bundle.manifest.puppet) is None:
            return super().cut(bundle, point, max_flops, destination)
        if point is None:
            raise EdgekitError("--max-flops is for mixtures; name one of this Puppet-CNN's levels with --point")
        level = _find_level(puppet, point)
        check_not_the_source(destination, bundle, "Puppet-CNN")
        return export_level(bundle, level, destination)


def _find_level(puppet: PuppetRecord, name: str | int) -> LevelRecord:
    levels = {str(level.id): level for level in puppet.levels}
    if str(name) not in levels:
        raise EdgekitError(f"this Puppet-CNN has no level {name!r}; there are {', '.join(levels)}")
    return levels[str(name)]
