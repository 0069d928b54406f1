"""Convolutional neural mixture models: one training run, and many networks to choose from."""
