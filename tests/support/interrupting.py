"""Stops training as Ctrl-C would."""

from contextlib import contextmanager
from unittest.mock import patch

from edgekit.training.loop import Loop


@contextmanager
def interrupted_at(title):
    """Just before the epoch with that title. Yields the titles of the epochs that were trained."""
    train, trained = Loop._train_epoch, []

    def interrupting(*arguments):
        if arguments[-1] == title:
            raise KeyboardInterrupt
        trained.append(arguments[-1])
        return train(*arguments)

    with patch.object(Loop, "_train_epoch", interrupting):
        yield trained
