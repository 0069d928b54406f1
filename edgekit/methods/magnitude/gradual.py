"""Gradual magnitude pruning: every layer alike, on a cubic schedule."""

from edgekit.methods.masking import Pruner, keep_highest_in_each

UPDATES = 50


class Gradual(Pruner):
    """A masked weight keeps its value, and comes back if those that stayed shrink below it."""

    begin, end = 0.03, 0.5

    def update_masks(self, step: int, progress: float) -> None:
        if step % max(1, self.last_step // UPDATES) == 0:
            self._prune(self.sparsity * (1 - (1 - progress) ** 3))

    def fix_masks(self) -> None:
        self._prune(self.sparsity)

    def _prune(self, sparsity: float) -> None:
        keep_highest_in_each(self.magnitudes(), self.masks, sparsity)
