"""Real limits, for the length of a block."""

import resource
from contextlib import contextmanager


@contextmanager
def files_of_at_most(size):
    """A longer write fails part of the way through, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
