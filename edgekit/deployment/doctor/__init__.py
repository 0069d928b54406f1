"""Checks of the computer and of each device, for a bug report."""
