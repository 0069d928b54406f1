"""The defaults for a model that learns only from itself."""

UNLABELLED_RATE, UNLABELLED_BATCH, UNLABELLED_STEPS = 5.0, 8, 2000
