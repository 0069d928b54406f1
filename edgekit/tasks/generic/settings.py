"""The defaults for a model that learns only from itself."""

UNLABELLED_RATE, UNLABELLED_STEPS = 4.0, 2000
# Of the weights in 1x1 layers. A detector's mAP falls far sooner than a classifier's top-1.
DETECTOR_KEPT = 0.55
# For the same time, many small steps teach a costly model more than a few large ones.
SMALLEST_BATCH, LARGEST_BATCH, BATCH_MULTIPLY_ADDS = 2, 8, 10**10
