"""Magnitude pruning: gradual, and all at once."""
