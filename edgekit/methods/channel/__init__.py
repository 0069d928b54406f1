"""Removing whole channels, which makes a model faster in any runtime."""
