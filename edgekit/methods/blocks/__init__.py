"""Pruning 1x1 and linear layers in blocks of input channels, and reordering channels to make good blocks."""
